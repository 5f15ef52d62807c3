"""Taking a policy elsewhere: ONNX controllers, and what is needed to chain them."""
