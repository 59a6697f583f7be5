"""The one part of CTransPath that differs from Swin-T."""

from torch import Tensor, nn


class ConvolutionalStem(nn.Module):
    """(B, 3, 224, 224) to (B, 56, 56, 96). Attribute names are those of the published weights."""

    def __init__(self, embed_dim: int = 96, **_: object) -> None:
        super().__init__()
        self.grid_size = (56, 56)
        layers: list[nn.Module] = []
        for narrow, wide in ((3, embed_dim // 8), (embed_dim // 8, embed_dim // 4)):
            layers += [
                nn.Conv2d(narrow, wide, 3, stride=2, padding=1, bias=False),
                nn.BatchNorm2d(wide),
                nn.ReLU(),
            ]
        self.proj = nn.Sequential(*layers, nn.Conv2d(embed_dim // 4, embed_dim, 1))
        self.norm = nn.LayerNorm(embed_dim)

    def forward(self, images: Tensor) -> Tensor:
        tokens: Tensor = self.norm(self.proj(images).permute(0, 2, 3, 1))
        return tokens
