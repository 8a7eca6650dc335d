"""Images: augmentation, networks, the one training loop, and the methods that run on it."""

import os

import platformdirs

# The compiler's own default is a temporary folder, which would make runs compile again after each reboot or job.
os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(platformdirs.user_cache_path("adsh") / "compiler"))
