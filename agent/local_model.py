"""Download SmolLM2-1.7B-Instruct, convert it once, and serve it on loopback with llama.cpp."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from atomatic_wf.calculators.conda import install_packages
from atomatic_wf.config import cache_folder
from atomatic_wf.errors import AtomaticError

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NAME = "smollm2"
FILES = ["*config.json", "model.safetensors", "tokenizer.json", "special_tokens_map.json"]


def main() -> None:
    """Install the programs, fetch and convert the model if that is still to do, and serve it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--threads", type=int, default=-1, help="CPU threads (default: llama.cpp's choice)")
    parser.add_argument("--no-serve", action="store_true", help="download and convert, then stop")
    args = parser.parse_args()

    folder = cache_folder() / "local-model"
    programs = folder / "programs" / "bin"
    model = folder / f"{NAME}-q8_0.gguf"
    # Ollama is here only as a converter: llama.cpp's own would need PyTorch.
    install_packages(["llama.cpp * cpu*", "ollama * cpu*"], programs.parent)
    if not model.exists():
        work = folder / "conversion"
        download(work / "weights")
        convert(programs / "ollama", work).rename(model)
        shutil.rmtree(work)
    if args.no_serve:
        return

    print(
        "Serving. In another terminal:\n"
        f"  export OPENAI_BASE_URL=http://127.0.0.1:{args.port}/v1 "
        f"ATOMATIC_MODEL={NAME} ATOMATIC_AGENT_MODE=plan",
        flush=True,
    )
    options = f"--alias {NAME} --host 127.0.0.1 --port {args.port} --threads {args.threads} --ctx-size 4096"
    # One slot, so that every request finds the system prompt in its cache.
    options += " --parallel 1 --cache-ram 0"
    # conda-forge's build has no instructions for half precision, which makes attention slow in it.
    options += " --flash-attn off --cache-type-k f32 --cache-type-v f32"
    os.execv(programs / "llama-server", ["llama-server", "--model", str(model), *options.split()])


def download(target: Path) -> None:
    """Fetch the model's weights and tokenizer from Hugging Face into the folder."""
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise AtomaticError("The download needs one more package: pip install huggingface-hub") from None
    snapshot_download(REPOSITORY, allow_patterns=FILES, local_dir=target)


def convert(ollama: Path, work: Path) -> Path:
    """Quantise the weights with a private Ollama server, and return the GGUF file that it made."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    models = work / "models"
    environment = os.environ | {
        "HOME": str(work),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(models),
        "OLLAMA_NO_CLOUD": "1",
    }
    (work / "Modelfile").write_text("FROM ./weights\n")
    with (work / "ollama.log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=environment, stdout=log, stderr=log)
        try:
            while subprocess.run([ollama, "list"], env=environment, capture_output=True).returncode:
                if server.poll() is not None:
                    raise AtomaticError(f"Ollama did not start: see {log.name}.")
                time.sleep(0.5)
            if subprocess.run([ollama, "create", "-q", "q8_0", NAME], env=environment, cwd=work).returncode:
                raise AtomaticError(f"The conversion failed: see {log.name}. It needs 13 GB of free disk.")
        finally:
            server.terminate()
            server.wait()
    manifest = json.loads(next(models.glob(f"manifests/*/*/{NAME}/latest")).read_text())
    digest = next(layer["digest"] for layer in manifest["layers"] if layer["mediaType"].endswith(".model"))
    return models / "blobs" / digest.replace(":", "-")


if __name__ == "__main__":
    try:
        main()
    except AtomaticError as error:
        sys.exit(str(error))
