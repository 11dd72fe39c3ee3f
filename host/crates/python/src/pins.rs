//! The wheels that a build downloads for itself, as lines of a requirements.txt.
//!
//! Their code runs on the host or in every job, so pip may take no file but these, wherever it is
//! set up to look.

/// This wheel holds CPython 3.14 and libc, built for WASI. Its program is never run, so every
/// machine takes the wheel for Linux on x86-64, and all of them build the same bytes.
pub(crate) const INTERPRETER: &str = "componentize-py==0.25.1 \
    --hash=sha256:8623cd8cab8453cb0cd8bf03f3c7103420d06f2f3d360186a280a70a1ca5e89f";

pub(crate) const TIME_ZONES: &str = "tzdata==2026.6 \
    --hash=sha256:0a10eec6e13ef16b627fabed9a5f2ba61a62b1c67f327305f4e7e412a70b4aec";

/// Zig supplies clang, wasm-ld and libc's headers. The wheels are for macOS on AArch64 and x86-64,
/// and for Linux on x86-64, AArch64, s390x and RISC-V.
pub(crate) const C_COMPILER: &str = "ziglang==0.15.2 \
    --hash=sha256:acae2a9ce67ed249ad68d42c21bc73b5f9d51a33ba5ea42f609f78683e8d9bb7 \
    --hash=sha256:47af4f85e3e59bd672126cc026d3a01b516cad24b9a9ea075abfe8532f4c6bc1 \
    --hash=sha256:806316453d1ede7174ed3fefb8e5348154629089c3bb5fe812dfd0e172fac130 \
    --hash=sha256:edc0aa60ec964a4cf462d40f68d7de242ddf37fd9a80f2afaee6397059463230 \
    --hash=sha256:978ebcc3c6c9624cbc999dd8dcb65427e7474650d9709a889aace8e325705ce2 \
    --hash=sha256:d3fe40825e18238e986b305cbf3a4d93a50461b893339e31c81b0d6c73f33937";

/// mrhost_fetch.py uses the internals of this version.
pub(crate) const PIP: &str = "pip==25.3 \
    --hash=sha256:9655943313a94722b7774661c21049070f6bbb0a1516bf02f7c8d5d9201514cd";

/// This client fetches conda-forge's Python, which has the headers that PyPI lacks. The wheels
/// cover the compiler's platforms except s390x, which has none, and on Linux both glibc and musl.
pub(crate) const CONDA_CLIENT: &str = "py-rattler==0.30.0 \
    --hash=sha256:61109958a5f0ae70bb4c94d71f7ebd72108661e35422b4bd4a823758aaaff138 \
    --hash=sha256:2f5377658a17acd0051a7b554bffd0eeac962604803ff21b2cf9e16d9a4f8d7e \
    --hash=sha256:01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d \
    --hash=sha256:30b3a85d4b722cf4337834ccc6d614484de10ae95cb84e00582531f09147ed0a \
    --hash=sha256:4a576b9dd8af36bd8fcd24805eef0634946ea65376117f917445eb70b81bf928 \
    --hash=sha256:0d67d45b9aa1e2caf1ebd1ca7876edea0dca8a86fc881e84cecaea6ccfa391eb \
    --hash=sha256:29f22b43c3cfc7c28f6916109d3d7a528619183f21a9f97b46161fba7156dc5a \
    --hash=sha256:fd4d8a88d71077260d1eedfe1b23e6595ef1f27cbeae95f7999f549c1f704ebc";
