"""The paper's main claim, that the knockoff beats Gaussian noise, under each fair reading."""
