"""The networks, and the inputs and scaling that connect them to a river. `training/` trains them."""
