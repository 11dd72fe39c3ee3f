//! What Hadoop Streaming tells a program about its task.

use super::reader::TaskReader;
use crate::job::plan::{MAP_KEY_FIELDS, Options, REDUCE_KEY_FIELDS};
use crate::sandbox::command::Protocol;
use crate::sandbox::{InstanceSpec, Role};

pub(super) fn protocol(options: &Options, spec: &InstanceSpec) -> Protocol {
    let is_map = spec.role != Role::Reducer;
    let (property, implied) = if is_map {
        (MAP_KEY_FIELDS, options.order.fields_named())
    } else {
        (REDUCE_KEY_FIELDS, 1)
    };
    let stated = options
        .job
        .config
        .get(property)
        .and_then(|fields| fields.parse().ok());
    let task = format!("{}_{:06}", if is_map { "m" } else { "r" }, spec.index);
    let mut properties = vec![
        ("mapreduce.task.ismap", is_map.to_string()),
        ("mapreduce.task.partition", spec.index.to_string()),
        ("mapreduce.task.id", format!("task_local_0001_{task}")),
        ("mapreduce.job.reduces", options.job.reducers().to_string()),
    ];
    properties.extend(is_map.then(|| ("mapreduce.job.maps", spec.count.to_string())));
    Protocol {
        properties,
        values_only: false,
        key_fields: stated.unwrap_or(implied.max(1)),
    }
}

pub(super) fn input_properties(
    reader: &dyn TaskReader,
    spec: &InstanceSpec,
) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let file = [
        (
            "mapreduce.map.input.file",
            reader.path().display().to_string(),
        ),
        ("mapreduce.map.input.start", reader.file().start.to_string()),
        (
            "mapreduce.map.input.length",
            reader.file().length.to_string(),
        ),
    ];
    file.into_iter().chain(
        spec.input_name
            .clone()
            .map(|name| ("mrhost.input.name", name)),
    )
}
