"""From labels and predictions to one match table, and from that table to metrics."""
