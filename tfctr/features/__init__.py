"""From raw columns to `ids`, `values` and `keys`. The public names are exported by `tfctr`."""
