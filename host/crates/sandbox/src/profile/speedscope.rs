//! Writes a profile in speedscope's format, with a view for each role.

use std::collections::BTreeMap;

use mrhost_core::escape;
use serde::Serialize;
use serde_json::json;

use super::{Frame, Profile};

const MAX_SHOWN_BYTES: usize = 300;

#[derive(Serialize)]
struct Document<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    shared: serde_json::Value,
    profiles: Vec<View<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    r#type: &'static str,
    name: &'a str,
    unit: &'static str,
    start_value: u64,
    end_value: u64,
    samples: Vec<&'a [u32]>,
    weights: Vec<u64>,
}

impl Profile {
    pub fn to_speedscope(&self) -> String {
        // Sorting puts equal callers side by side, which the viewer draws as a flame graph.
        let stacks: BTreeMap<_, _> = self.stacks.iter().collect();
        let stacks = Vec::from_iter(stacks);
        let mut profiles = Vec::new();
        for of_role in stacks.chunk_by(|a, b| a.0[0] == b.0[0]) {
            let weights: Vec<_> = of_role.iter().map(|(_, micros)| **micros).collect();
            profiles.push(View {
                r#type: "sampled",
                name: &self.frames[of_role[0].0[0] as usize].name,
                unit: "microseconds",
                start_value: 0,
                end_value: weights.iter().sum(),
                samples: of_role.iter().map(|(stack, _)| &stack[..]).collect(),
                weights,
            });
        }
        // The viewer opens the first view, so the role that took longest comes first.
        profiles.sort_by_key(|view| std::cmp::Reverse(view.end_value));
        let frames: Vec<_> = self.frames.iter().map(frame).collect();
        let document = Document {
            schema: "https://www.speedscope.app/file-format-schema.json",
            exporter: concat!("mrhost@", env!("CARGO_PKG_VERSION")),
            shared: json!({ "frames": frames }),
            profiles,
        };
        serde_json::to_string(&document).expect("it holds only text and numbers")
    }
}

fn frame(frame: &Frame) -> serde_json::Value {
    let shown = |text: &str| escape::excerpt(text.as_bytes(), MAX_SHOWN_BYTES);
    let name = shown(&format!("{:#}", rustc_demangle::demangle(&frame.name)));
    match &frame.place {
        Some((file, line)) => json!({ "name": name, "file": shown(file), "line": line }),
        None => json!({ "name": name }),
    }
}
