"""Channel names that say what was stained."""

import re

NUCLEAR = re.compile(r"nuc|dapi|hoechst|to-?pro|draq|sytox|yo-?pro|h(a?)ematoxylin", re.IGNORECASE)
CYTOPLASM = re.compile(r"cyto|eosin", re.IGNORECASE)
