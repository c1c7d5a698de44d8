"""Models. Each module or package has, as `base.Model` spells out, `Settings`, `fit`, `restore`."""
