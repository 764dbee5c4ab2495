"""Arrays of pixels in, arrays or numbers out."""
