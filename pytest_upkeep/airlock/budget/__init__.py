"""Spend limits, subscription quotas and cost estimates."""
