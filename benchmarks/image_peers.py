"""The seven pixel metrics from scikit-image and SciPy: the tests' oracle, and the benchmark's peer."""

import numpy as np
from PIL import Image
from scipy import stats
from skimage import feature, metrics

PROPERTIES = ("contrast", "dissimilarity", "homogeneity", "energy", "correlation")


def texture(image):
    grey = np.array(Image.fromarray(image).convert("L"))
    matrices = feature.graycomatrix(grey, [1, 2, 3], np.arange(4) * np.pi / 4, symmetric=True, normed=True)
    return np.array([feature.graycoprops(matrices, name) for name in PROPERTIES])


def peer_metrics(real, sim):
    # From histograms: SciPy's distance on the raw pixels gives the same, and would flatter simgap's speed.
    first, second = (np.bincount(image.ravel(), minlength=256) / image.size for image in (real, sim))
    levels = np.arange(256)
    return {
        "ssim": metrics.structural_similarity(real, sim, channel_axis=-1),
        "psnr": metrics.peak_signal_noise_ratio(real, sim),
        "mse": metrics.mean_squared_error(real, sim),
        "tsi": np.abs(texture(real) - texture(sim)).sum(),
        "wd": stats.wasserstein_distance(levels, levels, first, second),
        "kl": stats.entropy(first + 1e-10, second + 1e-10),
        "histi": np.minimum(first, second).sum(),
    }
