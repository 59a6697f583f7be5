"""A volume read as a two-channel fluorescence biopsy."""
