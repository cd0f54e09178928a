"""Forecasts as folders, videos, bags, pictures and the node's topics; a network as ONNX."""
