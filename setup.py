import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
COMMANDS = "train measure reconstruct evaluate classify export patterns reproduce"


def requirements(name: str) -> list[str]:
    return re.findall(r"^[^#\s].*", (ROOT / name).read_text(encoding="utf-8"), re.MULTILINE)


setup(
    name="csgan_tf",
    version=re.findall(r'__version__ = "(.+)"', (ROOT / "csgan_tf/__init__.py").read_text())[0],
    description="Compressed sensing with generative priors, on TensorFlow",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.14",
    packages=find_packages(include=["csgan_tf", "csgan_tf.*"]),
    package_data={
        "csgan_tf": ["py.typed"],
        "csgan_tf.data": ["sample.npz"],
        "csgan_tf.models": ["shipped.npz", "shipped_credits.csv"],
    },
    install_requires=requirements("requirements.txt"),
    extras_require={
        "test": [
            "cvxpy>=1.10",
            "hypothesis>=6.179",
            "pandas>=3.1",
            "pytest>=9.2",
            "pytest-xdist>=3.9",
        ],
        "lint": ["mypy>=2.5,<2.6", "ruff>=0.17,<0.18"],
        "gpu": ["tensorflow[and-cuda]"],
    },
    entry_points={
        "console_scripts": [f"csgan-{name}=csgan_tf.cli.{name}:main" for name in COMMANDS.split()]
    },
)
