from glob import glob

from setuptools import find_packages, setup

NAME = "gabor_ica_detector"
PRETRAINED = ["huggingface_hub>=0.20", "onnx>=1.15", "onnxruntime>=1.17", "safetensors>=0.4"]

setup(
    name=NAME,
    version="0.5.1",
    description="Teach a robot an object from a few views, and find it in real time on one core",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[
        'backports.zstd; python_version < "3.14"',
        # numba imports any coverage that it can see, and fails on a distribution's older one.
        "coverage>=7.6.1",
        "joblib>=1.3",
        "lz4",
        "numba>=0.59",
        "numpy>=1.26",
        "opencv-python-headless>=4.6",
        "pillow>=9.0",
        "pluggy>=1.0",
        "pyyaml>=6.0",
        "rosbags>=0.11",
        "scikit-learn>=1.3",
        "scipy>=1.10",
        "threadpoolctl>=3.1",
        "tqdm>=4.57",
        "trimesh>=4.6",
    ],
    extras_require={
        "dask": ["dask[distributed]", "joblib>=1.4"],
        "pretrained": PRETRAINED,
        "step": ["cascadio"],
        "test": [
            *PRETRAINED,
            "cascadio",
            "dask[distributed]",
            "hypothesis",
            "import-linter",
            "mypy",
            "pycocotools",
            "pytest",
            "pytest-xdist",
            "ruff",
            "scikit-image",
            "setuptools>=70.1",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            f"gabor-ica = {NAME}.cli.main:main",
            f"detector_node = {NAME}.ros.main:main",
        ],
        NAME: [
            f"adaptive-sampling = {NAME}.methods.adaptive_sampling.method",
            f"cascade = {NAME}.methods.cascade.method",
            f"two-step = {NAME}.methods.two_step.method",
            f"fourier = {NAME}.transforms.fourier",
            f"gabor = {NAME}.transforms.gabor",
            f"gaussian-derivative = {NAME}.transforms.gaussian_derivative",
            f"pretrained = {NAME}.transforms.pretrained",
            f"ica = {NAME}.compressors.ica",
            f"pca = {NAME}.compressors.pca",
        ],
    },
)
