"""Tables in, validated frozen objects out."""
