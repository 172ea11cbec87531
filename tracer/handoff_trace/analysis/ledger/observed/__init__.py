"""Gaps that watched code showed: a cut, a key that was asked for in vain, a placeholder left unfilled."""
