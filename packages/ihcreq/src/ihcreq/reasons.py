"""The paper's eight reasons to request IHC for a focus (its Table 1)."""

REASONS = {
    1: "A short length of cancer to confirm",
    2: "A couple of suspicious glands",
    3: "Glands that are hard to classify",
    4: "Longer cancer of unusual appearance",
    5: "Atypical, probably benign",
    6: "Small glands around PIN",
    7: "Diffuse cells: inflammation or pattern 5",
    8: "Other",
}
