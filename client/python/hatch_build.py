"""Generates `fermata.v1` from the API's `.proto` files, as a wheel is built."""

from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GenerateMessages(BuildHookInterface):
    def initialize(self, version, build_data):
        root = Path(self.root)
        # A source distribution has its own copy.
        protos = root / "proto" if (root / "proto").is_dir() else root.parents[1] / "proto"
        arguments = [
            "protoc",
            f"--proto_path={protos}",
            f"--proto_path={files('grpc_tools') / '_proto'}",
            f"--python_out={root / 'src'}",
            f"--pyi_out={root / 'src'}",
            *map(str, sorted(protos.glob("fermata/v1/*.proto"))),
        ]
        if protoc.main(arguments) != 0:
            raise RuntimeError(f"cannot compile the .proto files in {protos}")
