//! Go projects, built by the stock compiler and wrapped as a component here.

use std::fs;
use std::path::Path;
use std::process::Command;

use mrhost::{Error, ErrorKind, Result};

use super::{Language, WIT, tool, write};

const INSTALL: &str = "install Go 1.24 or later, from https://go.dev/dl";

pub(super) const LANGUAGE: Language = Language {
    name: "go",
    marker: "go.mod",
    files: &[
        from!("templates/go/", "job.go"),
        from!("templates/go/", "job_test.go"),
        ("go.mod", include_str!("../../../templates/go/go.mod.in")),
        from!("embedded/go/", "mrhost/abi_wasip1.go"),
        from!("embedded/go/", "mrhost/batch.go"),
        from!("embedded/go/", "mrhost/decimal.go"),
        from!("embedded/go/", "mrhost/decode.go"),
        from!("embedded/go/", "mrhost/doc.go"),
        from!("embedded/go/", "mrhost/encode.go"),
        from!("embedded/go/", "mrhost/exports_wasip1.go"),
        from!("embedded/go/", "mrhost/failure.go"),
        from!("embedded/go/", "mrhost/go.mod"),
        from!("embedded/go/", "mrhost/imports_wasip1.go"),
        from!("embedded/go/", "mrhost/items.go"),
        from!("embedded/go/", "mrhost/job.go"),
        from!("embedded/go/", "mrhost/output.go"),
        from!("embedded/go/", "mrhost/reader.go"),
        from!("embedded/go/", "mrhost/roles.go"),
        from!("embedded/go/", "mrhost/shape.go"),
        from!("embedded/go/", "mrhost/task.go"),
        from!("embedded/go/", "mrhost/testing.go"),
        from!("embedded/go/", "mrhost/types.go"),
        from!("embedded/go/", "mrhost/words.go"),
    ],
    sdk: &[],
    spread: Some((
        "\t\t\"reducer\": \"sum\",",
        "\t\t\"spread\":  true,\n\t\t\"reducer\": \"sum\",",
    )),
    test: "go test",
    build,
};

fn build(project: &Path, output: &Path) -> Result<()> {
    let library = output.with_file_name("library.wasm");
    let mut go = Command::new("go");
    // The component then holds no path of this machine, and does not change with each commit.
    go.args([
        "build",
        "-buildmode=c-shared",
        "-trimpath",
        "-buildvcs=false",
    ])
    .arg("-o")
    .arg(&library)
    .envs([("GOOS", "wasip1"), ("GOARCH", "wasm")])
    .current_dir(project);
    tool::run(&mut go, INSTALL)?;

    let library = fs::read(&library).map_err(|error| Error::io("read", &library, &error))?;
    let component = mrhost_component::wrap_go(WIT, &library).map_err(|error| {
        Error::new(ErrorKind::Guest, "cannot make a component of what Go built")
            .with_detail("cause", format!("{error:#}"))
    })?;
    let component = component.ok_or_else(|| {
        let message = format!("{} does not import the package mrhost", project.display());
        let help = "start from `mrhost new DIR --lang go`, \
                    or build a Streaming program with `GOOS=wasip1 GOARCH=wasm go build`";
        Error::new(ErrorKind::Usage, message).with_help(help)
    })?;
    write(output, component)
}
