"""The MAD-DDPM paper's study, which trains models and then evaluates them."""
