"""The networks that `models.py` runs: transformers' models, their inputs, and their ONNX files."""

import importlib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Inputs = dict[str, Any]
TOKENS = 128


class Network(NamedTuple):
    # Its name on the Hugging Face hub, its class in transformers, and how it differs from that
    # class's default configuration.
    repository: str
    kind: str
    configuration: dict[str, Any]
    # For a batch of this size.
    inputs: Callable[[np.random.Generator, int], Inputs]
    # The path of an ONNX file of it on the hub.
    published: str = ""


def images(name: str) -> Callable[[np.random.Generator, int], Inputs]:
    return lambda rng, batch: {name: rng.standard_normal((batch, 3, 224, 224), np.float32)}


def tokens(rng: np.random.Generator, batch: int) -> Inputs:
    """The last few of each sequence are padding."""
    lengths = rng.integers(TOKENS - 16, TOKENS, (batch, 1))
    return {
        "input_ids": rng.integers(1000, 30000, (batch, TOKENS)),
        "attention_mask": (np.arange(TOKENS) < lengths).astype(np.int64),
    }


def sentences(rng: np.random.Generator, batch: int) -> Inputs:
    return tokens(rng, batch) | {"token_type_ids": np.zeros((batch, TOKENS), np.int64)}


def speech(rng: np.random.Generator, batch: int) -> Inputs:
    return {
        "input_features": rng.standard_normal((batch, 80, 3000), np.float32),
        "decoder_input_ids": rng.integers(1000, 30000, (batch, 16)),
        "decoder_attention_mask": np.ones((batch, 16), np.int64),
    }


MINILM = {
    "hidden_size": 384,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "intermediate_size": 1536,
}
NETWORKS = {
    "resnet50": Network(
        "microsoft/resnet-50",
        "ResNetForImageClassification",
        {"num_labels": 1000},
        images("pixel_values"),
    ),
    "minilm": Network(
        "sentence-transformers/all-MiniLM-L6-v2",
        "BertModel",
        MINILM,
        sentences,
        "Xenova/all-MiniLM-L6-v2/onnx/model.onnx",
    ),
    "vit": Network(
        "google/vit-base-patch16-224",
        "ViTForImageClassification",
        {"num_labels": 1000},
        images("pixel_values"),
    ),
    "gpt2": Network("openai-community/gpt2", "GPT2LMHeadModel", {}, tokens),
    "whisper": Network("openai/whisper-tiny", "WhisperForConditionalGeneration", {}, speech),
}


def module(network: Network, is_seeded: bool) -> Any:
    """A PyTorch module from the inputs in order to the first output."""
    torch: Any = importlib.import_module("torch")
    transformers: Any = importlib.import_module("transformers")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind, names = getattr(transformers, network.kind), list(sample(network, 1))
    torch.manual_seed(0)
    if is_seeded:
        model = kind(kind.config_class(**network.configuration))
    else:
        model = kind.from_pretrained(network.repository)
    model.config.use_cache = False

    class First(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(names, inputs, strict=True)))[0]

    return First().eval()


def sample(network: Network, batch: int) -> Inputs:
    return network.inputs(np.random.default_rng(batch), batch)


def onnx_file(name: str, folder: Path, is_seeded: bool) -> Path:
    """Downloads or exports it, unless that was done before."""
    network, path = NETWORKS[name], folder / f"{name}{'-seeded' * is_seeded}.onnx"
    if network.published and not is_seeded:
        owner, repository, file = network.published.split("/", 2)
        hub: Any = importlib.import_module("huggingface_hub")
        return Path(hub.hf_hub_download(f"{owner}/{repository}", file))
    if not path.exists():
        torch: Any = importlib.import_module("torch")
        inputs, draft = sample(network, 2), path.with_suffix(".draft")
        axes = {key: ["batch", "tokens"][: 2 if x.ndim == 2 else 1] for key, x in inputs.items()}
        folder.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings():
            # The exporter warns of its own deprecation, and of every branch on a shape.
            warnings.simplefilter("ignore")
            torch.onnx.export(
                module(network, is_seeded),
                tuple(map(torch.from_numpy, inputs.values())),
                draft,
                dynamo=False,
                opset_version=17,
                input_names=list(inputs),
                output_names=["y"],
                dynamic_axes={key: dict(enumerate(names)) for key, names in axes.items()},
            )
        draft.rename(path)
    return path
