"""Recovery as one graph, and its export."""
