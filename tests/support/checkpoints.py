"""Small detectors with every tensor random, saved by transformers as a fine-tune would be."""

import torch
import transformers

from resight.models.embedders.osnet import OSNet

LABELS = {0: "cup", 1: "person", 2: "bottle"}


@torch.no_grad()
def randomise(model, seed=0):
    """Draw every tensor, at a scale that neither fades nor grows through the layers.

    transformers starts offsets and attention weights at zero, which would hide most mistakes.
    """
    torch.manual_seed(seed)
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if tensor.ndim > 1:
            is_embedding = name.endswith(("query_position_embeddings.weight", "level_embed"))
            tensor.normal_(0, 1 if is_embedding else tensor[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            tensor.uniform_(0.7, 1.3)
        else:
            tensor.normal_(0, 2 if "sampling_offsets" in name else 0.1)
    return model.eval()


def save_deformable(folder, seed=0, **settings):
    """Save a Deformable DETR in `folder`, for `detector.weights`, and return transformers' model.

    `settings` are those of `DeformableDetrConfig`. Its boxes mean nothing, but like a real
    detector's they stay put while the picture does, and some score enough to start a track.
    """
    stages = [2, 3, 4] if settings.get("num_feature_levels", 4) > 1 else [4]
    small = {
        "backbone_config": transformers.ResNetConfig(
            layer_type="basic",
            depths=[1, 1, 1, 1],
            hidden_sizes=[64, 128, 256, 512],
            out_indices=stages,
        ),
        "id2label": LABELS,
        "d_model": 64,
        "num_queries": 10,
        "two_stage_num_proposals": 12,
        "encoder_layers": 2,
        "encoder_attention_heads": 4,
        "encoder_n_points": 3,
        "encoder_ffn_dim": 48,
        "decoder_layers": 3,
        "decoder_ffn_dim": 40,
    }
    config = transformers.DeformableDetrConfig(**small | settings)
    model = randomise(transformers.DeformableDetrForObjectDetection(config), seed)
    model.save_pretrained(folder)
    return model


def save_detr(folder):
    """Likewise for DETR."""
    backbone = transformers.ResNetConfig(
        layer_type="basic", depths=[1] * 4, hidden_sizes=[64, 128, 256, 512], out_indices=[4]
    )
    sizes = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "num_queries": 12}
    config = transformers.DetrConfig(
        backbone_config=backbone,
        id2label=LABELS,
        encoder_layers=1,
        decoder_layers=3,
        auxiliary_loss=True,
        **sizes,
    )
    model = randomise(transformers.DetrForObjectDetection(config))
    model.save_pretrained(folder)
    return model


def save_dinov2(folder, **settings):
    """A random DINOv2 of any size, as transformers saves it. Returns the model."""
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        num_attention_heads=2, image_size=70, attn_implementation="eager", **settings
    )
    model = transformers.Dinov2Model(config).eval()
    for tensor in model.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    return model


def save_osnet(file, channels):
    torch.manual_seed(0)
    file.parent.mkdir(exist_ok=True)
    torch.save(OSNet(channels).state_dict(), file)
