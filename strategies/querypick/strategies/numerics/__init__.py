"""Blockwise distances, neighbour searches and the greedy driver. Nothing holds a pool x pool matrix."""
