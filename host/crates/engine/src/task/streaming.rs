//! What Hadoop Streaming tells a program about its task.

use mrhost_sandbox::command::{KeyFields, Protocol};
use mrhost_sandbox::{InstanceSpec, Role};

use super::reader::TaskReader;
use crate::plan::{MAP_LINES, Options, REDUCE_LINES};

pub(super) fn protocol(options: &Options, spec: &InstanceSpec) -> Protocol {
    let config = &options.job.config;
    let separator = |property| config.get(property).map_or("\t", String::as_str).to_owned();
    let input = if spec.role == Role::Mapper {
        &MAP_LINES
    } else {
        &REDUCE_LINES
    };
    // A combiner prints the keys that it reads. Those are the mapper's, if its lines look the same.
    let has_map_keys = match spec.role {
        Role::Combiner => separator(MAP_LINES.output_separator) == separator(input.input_separator),
        role => role == Role::Mapper,
    };
    let (output, implied) = match has_map_keys {
        true => (&MAP_LINES, options.order.fields_named().max(1)),
        false => (&REDUCE_LINES, 1),
    };
    let stated = config
        .get(output.key_fields)
        .and_then(|count| count.parse().ok());
    Protocol {
        properties: task_properties(options, spec),
        values_only: false,
        input_separator: separator(input.input_separator),
        output_key: KeyFields {
            count: stated.unwrap_or(implied),
            separator: separator(output.output_separator),
        },
    }
}

/// Hadoop sets each variable under its old name too.
fn under_both_names(
    properties: impl IntoIterator<Item = (&'static str, &'static str, String)>,
) -> Vec<(&'static str, String)> {
    let both = |(name, old_name, value): (_, _, String)| [(name, value.clone()), (old_name, value)];
    properties.into_iter().flat_map(both).collect()
}

fn task_properties(options: &Options, spec: &InstanceSpec) -> Vec<(&'static str, String)> {
    let is_map = spec.role != Role::Reducer;
    let task = format!(
        "local_0001_{}_{:06}",
        if is_map { "m" } else { "r" },
        spec.index
    );
    let common = [
        (
            "mapreduce.task.ismap",
            "mapred.task.is.map",
            is_map.to_string(),
        ),
        (
            "mapreduce.task.partition",
            "mapred.task.partition",
            spec.index.to_string(),
        ),
        ("mapreduce.task.id", "mapred.tip.id", format!("task_{task}")),
        (
            "mapreduce.task.attempt.id",
            "mapred.task.id",
            format!("attempt_{task}_0"),
        ),
        ("mapreduce.job.id", "mapred.job.id", "job_local_0001".into()),
        (
            "mapreduce.job.reduces",
            "mapred.reduce.tasks",
            options.job.reducers().to_string(),
        ),
    ];
    let maps = is_map.then(|| {
        (
            "mapreduce.job.maps",
            "mapred.map.tasks",
            spec.count.to_string(),
        )
    });
    under_both_names(common.into_iter().chain(maps))
}

pub(super) fn input_properties(
    reader: &dyn TaskReader,
    spec: &InstanceSpec,
) -> Vec<(&'static str, String)> {
    let (path, split) = (reader.path().display(), reader.file());
    let mut properties = under_both_names([
        (
            "mapreduce.map.input.file",
            "map.input.file",
            path.to_string(),
        ),
        (
            "mapreduce.map.input.start",
            "map.input.start",
            split.start.to_string(),
        ),
        (
            "mapreduce.map.input.length",
            "map.input.length",
            split.length.to_string(),
        ),
    ]);
    properties.extend(
        spec.input_name
            .clone()
            .map(|name| ("mrhost.input.name", name)),
    );
    properties
}
