"""The named methods of the literature. Each fits one district alone, in its reported options."""
