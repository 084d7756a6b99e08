"""Where a compiled pipeline is to run."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from keras_transformer.corpus.settings import Section


class Cluster(Section):
    """The options of `pipeline compile`.

    Args:
        root: The model's home, like `--out`: a gs:// URI, or where the volume is mounted.
        pvc: A persistent volume claim that every task mounts at `root`.
        gpus: For the Trainer, like `cpus` and `memory` (in GB).
    """

    image: str = Field(pattern=r"^\S+$")
    root: str
    target: Literal["kubeflow", "vertex"] = "kubeflow"
    pvc: str | None = Field(None, pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
    gpus: int = Field(0, ge=0)
    gpu_type: str | None = None
    cpus: float | None = Field(None, gt=0)
    memory: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _options_fit_together(self) -> Self:
        in_bucket = re.match("gs://[^/]", self.root)
        if not in_bucket and not self.root.startswith("/"):
            raise ValueError("--root must be a gs:// URI or an absolute path on a shared volume")
        if self.pvc and in_bucket:
            raise ValueError("with --pvc, --root must be the path at which to mount the volume")
        if self.gpu_type and not self.gpus:
            raise ValueError("--gpu-type needs --gpus")
        if self.target == "vertex" and not in_bucket:
            raise ValueError("Vertex AI needs a gs:// URI as --root, and takes no --pvc")
        if self.target == "vertex" and self.gpus and not self.gpu_type:
            raise ValueError("Vertex AI needs a --gpu-type, such as NVIDIA_TESLA_A100")
        return self

    def trainer_resources(self) -> dict[str, Any]:
        """Each amount twice: older servers read the numbers, newer ones the `resource*` text."""
        resources: dict[str, Any] = {}
        for name, amount, unit in (("cpu", self.cpus, ""), ("memory", self.memory, "G")):
            for bound in ("Request", "Limit") if amount else ():
                resources[f"{name}{bound}"] = amount
                resources[f"resource{name.title()}{bound}"] = f"{amount:g}{unit}"
        if self.gpus:
            kind, count = self.gpu_type or "nvidia.com/gpu", str(self.gpus)
            resources["accelerator"] = {
                "type": kind,
                "count": count,
                "resourceType": kind,
                "resourceCount": count,
            }
        return resources
