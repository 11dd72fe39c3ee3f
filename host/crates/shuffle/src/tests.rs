//! Whatever the memory and the cuts between tasks, the shuffle gives what a plain sort would.

use std::cmp::Ordering;

use mrhost_batch::{Batch, Column, DataType, Field, Groups};
use proptest::collection::vec;
use proptest::prelude::*;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::partition::hash_partition;
use super::*;

/// The key is a text and an integer, and the value an integer.
type Record = (Vec<u8>, i64, i64);

struct Case {
    flags: &'static [(&'static str, &'static str)],
    compare: fn(&Record, &Record) -> Ordering,
    /// Groups and partitions go by the text alone.
    by_text: bool,
}

const CASES: [Case; 5] = [
    Case {
        flags: &[],
        compare: |a, b| (&a.0, a.1).cmp(&(&b.0, b.1)),
        by_text: false,
    },
    Case {
        flags: &[("sort-values", "true")],
        compare: Record::cmp,
        by_text: false,
    },
    Case {
        flags: &[("sort-by", "2:desc")],
        compare: |a, b| (b.1, &a.0).cmp(&(a.1, &b.0)),
        by_text: false,
    },
    Case {
        flags: &[("group-by", "1"), ("sort-by", "1:desc,2")],
        compare: |a, b| (&b.0, a.1).cmp(&(&a.0, b.1)),
        by_text: true,
    },
    Case {
        flags: &[("group-by", "1"), ("sort-by", "1")],
        compare: |a, b| a.0.cmp(&b.0),
        by_text: true,
    },
];

#[derive(Debug)]
struct Machine {
    memory: usize,
    partitions: usize,
    total_order: bool,
    batch_records: usize,
    batches_per_task: usize,
    /// If the tasks send blocks, this seeds the order in which they arrive.
    arrival: Option<u64>,
}

fn machine() -> impl Strategy<Value = Machine> {
    let memory = prop_oneof![Just(8 << 10), Just(256 << 10), Just(64 << 20)];
    let arrival = any::<Option<u64>>();
    (
        memory,
        1usize..5,
        any::<bool>(),
        20usize..400,
        1usize..6,
        arrival,
    )
        .prop_map(
            |(memory, partitions, total_order, batch_records, batches_per_task, arrival)| Machine {
                memory,
                partitions,
                total_order,
                batch_records,
                batches_per_task,
                arrival,
            },
        )
}

fn records() -> impl Strategy<Value = Vec<Record>> {
    let byte = || prop_oneof![Just(0u8), Just(b'a'), Just(255)];
    // Long keys agree past the length that a run's index keeps.
    let prefix = prop::sample::select(&[254, 256, 300, 4095][..]);
    let long = (prefix, vec(byte(), 0..3)).prop_map(|(n, tail)| [vec![b'a'; n], tail].concat());
    let text = prop_oneof![8 => vec(byte(), 0..4), 2 => vec(byte(), 4..30), 4 => long];
    vec(
        (text, prop_oneof![-2i64..2, Just(i64::MIN)], -999i64..999),
        0..1500,
    )
}

fn batch_of(records: &[Record]) -> Batch {
    let mut batch = Batch::default();
    batch.reset(&[DataType::Text, DataType::Integer], &[DataType::Integer]);
    for (text, number, value) in records {
        batch.keys[0].push(Field::Text(text));
        batch.keys[1].push(Field::Integer(*number));
        batch.values[0].push(Field::Integer(*value));
    }
    Batch {
        len: records.len(),
        ..batch
    }
}

fn records_of(batch: &Batch) -> Vec<Record> {
    let ([Column::Text(texts), Column::Integers(numbers)], [Column::Integers(values)]) =
        (&batch.keys[..], &batch.values[..])
    else {
        panic!("the types changed: {batch:?}");
    };
    (0..batch.len)
        .map(|row| (texts.get(row).to_vec(), numbers[row], values[row]))
        .collect()
}

/// Shuffles `input`, and returns a reader for each range of each partition.
fn shuffle(
    input: &[Record],
    case: &Case,
    machine: &Machine,
    fold: Option<Fold>,
) -> Vec<Vec<Records>> {
    let mut order = SortOrder {
        total_order: machine.total_order,
        ..SortOrder::default()
    };
    for (name, value) in case.flags {
        (FLAGS.iter().find(|flag| flag.name == *name).unwrap().apply)(&mut order, value).unwrap();
    }
    let new_shuffle = |partitions| {
        Shuffle::new(Setup {
            order: order.clone(),
            partitions,
            memory: machine.memory,
            threads: 2,
            folder: std::env::temp_dir(),
            cancel: Cancel::default(),
        })
    };
    let shuffle = new_shuffle(machine.partitions);
    let tasks = input
        .chunks(machine.batch_records * machine.batches_per_task)
        .enumerate()
        .map(|(index, task)| {
            let mut collector = Collector::new(&shuffle, fold.map(Combine::Fold), None);
            collector.start_task(index);
            task.chunks(machine.batch_records)
                .for_each(|records| collector.add(&batch_of(records)).unwrap());
            collector.finish().unwrap()
        });
    let ranges_of = |sorted: &Sorted, index| {
        let open = |range: &KeyRange| sorted.records(sorted.merge(range).unwrap());
        let ranges = sorted.subdivide(&sorted.partition(index));
        ranges.iter().map(open).collect()
    };
    let Some(seed) = machine.arrival else {
        let sorted = Sorted::new(&shuffle, tasks.collect()).unwrap();
        return (0..machine.partitions)
            .map(|index| ranges_of(&sorted, index))
            .collect();
    };
    let receive = |(index, mut blocks): (_, Vec<_>)| {
        blocks.shuffle(&mut StdRng::seed_from_u64(seed));
        let blocks = blocks.into_iter().map(Ok);
        let sorted = Sorted::receive(&new_shuffle(1), &[Schema::of(&batch_of(&[]))], blocks);
        ranges_of(&sorted.unwrap(), index)
    };
    let sent = sent_blocks(&shuffle, tasks.collect());
    sent.into_iter().enumerate().map(receive).collect()
}

/// Returns what `tasks` send to each partition, if each has a process of its own.
fn sent_blocks(shuffle: &Arc<Shuffle>, tasks: Vec<Collected>) -> Vec<Vec<Vec<u8>>> {
    let partitions = shuffle.setup.partitions;
    let bounds =
        (shuffle.setup.order.total_order).then(|| shuffle.take_sample().bounds(partitions));
    let mut blocks = vec![Vec::new(); partitions];
    for (task, sender) in tasks.into_iter().zip(0..) {
        let sorted = Sorted::with_bounds(shuffle, vec![task], bounds.clone()).unwrap();
        let sent = sorted.send(sender, |partition, block| {
            blocks[partition].push(block.into());
            Ok(())
        });
        sent.unwrap();
    }
    blocks
}

#[test]
fn a_reducer_unifies_the_types_of_all_senders_even_those_that_sent_it_nothing() {
    let shuffle = |partitions| {
        Shuffle::new(Setup {
            order: SortOrder::default(),
            partitions,
            memory: 1 << 20,
            threads: 1,
            folder: std::env::temp_dir(),
            cancel: Cancel::default(),
        })
    };
    let nothing = Batch {
        len: 1,
        ..Batch::default()
    };
    let number = Batch {
        keys: vec![Column::Integers(vec![1])],
        values: vec![Column::Bools(vec![true])],
        ..nothing.clone()
    };
    let (sending, batches) = (shuffle(2), [nothing, number]);
    let tasks = batches.each_ref().map(|batch| {
        let mut collector = Collector::new(&sending, None, None);
        collector
            .add(batch)
            .and_then(|()| collector.finish())
            .unwrap()
    });
    let types = batches.each_ref().map(Schema::of);
    let expected = [[Field::Null; 2], [Field::Integer(1), Field::Bool(true)]];
    for (blocks, expected) in sent_blocks(&sending, tasks.into())
        .into_iter()
        .zip(expected)
    {
        let sorted = Sorted::receive(&shuffle(1), &types, blocks.into_iter().map(Ok)).unwrap();
        let mut records = sorted.records(sorted.merge(&sorted.partition(0)).unwrap());
        let mut batch = Batch::default();
        assert!(records.next_pairs(&mut batch).unwrap());
        assert_eq!(Schema::of(&batch).to_string(), "key integer?, value bool?");
        assert_eq!(
            batch
                .columns()
                .map(|column| column.get(0))
                .collect::<Vec<_>>(),
            expected
        );
    }
}

fn same_group(case: &Case, a: &Record, b: &Record) -> bool {
    a.0 == b.0 && (case.by_text || a.1 == b.1)
}

fn assert_partitioned(found: &[Vec<Record>], expected: &[Record], case: &Case, machine: &Machine) {
    if machine.total_order {
        return assert_eq!(found.concat(), expected);
    }
    let fields: &[usize] = if case.by_text { &[0] } else { &[] };
    let keys = batch_of(expected).keys;
    for (index, partition) in found.iter().enumerate() {
        let rows = (0..expected.len()).filter(|row| {
            hash_partition(&keys, *row, (fields, b"\t"), found.len() as u32) == index as u32
        });
        assert_eq!(
            *partition,
            rows.map(|row| expected[row].clone()).collect::<Vec<_>>()
        );
    }
}

proptest! {
    #![proptest_config(mrhost_testing::seeded(100))]

    #[test]
    fn records_come_as_a_stable_sort_gives_them(mut input in records(), case in 0..CASES.len(), machine in machine()) {
        let case = &CASES[case];
        let (mut found, mut groups, mut batch) = (Vec::new(), 0, Batch::default());
        for ranges in shuffle(&input, case, &machine, None) {
            let partition = found.push_mut(Vec::new());
            for mut range in ranges {
                while range.next_pairs(&mut batch).unwrap() {
                    partition.extend(records_of(&batch));
                }
                groups += range.groups_read as usize;
            }
        }
        input.sort_by(case.compare);
        assert_partitioned(&found, &input, case, &machine);
        // Equal counts show that no group lies across two ranges or partitions.
        prop_assert_eq!(groups, input.chunk_by(|a, b| same_group(case, a, b)).count());
    }

    #[test]
    fn combining_does_not_change_a_fold(mut input in records(), fold in 0..Fold::NAMES.len(), case in 0usize..3, machine in machine()) {
        let (fold, case) = (Fold::NAMES[fold].1, &CASES[case]);
        let mut found = Vec::new();
        for ranges in shuffle(&input, case, &machine, Some(fold)) {
            let partition = found.push_mut(Vec::new());
            for mut range in ranges {
                fold.reduce(&mut range, &mut |batch| {
                    partition.extend(records_of(batch));
                    Ok(())
                }).unwrap();
            }
        }
        input.sort_by(case.compare);
        let folded = input.chunk_by(|a, b| same_group(case, a, b)).map(|group| {
            let mut values = group.iter().map(|record| record.2);
            let value = match fold {
                Fold::Sum => Some(values.sum()),
                Fold::Min => values.min(),
                Fold::Max => values.max(),
                Fold::First => values.next(),
            };
            (group[0].0.clone(), group[0].1, value.unwrap())
        });
        assert_partitioned(&found, &folded.collect::<Vec<_>>(), case, &machine);
    }

    #[test]
    fn a_long_group_comes_whole_and_in_input_order(lengths in vec(prop_oneof![1i64..4, 3000i64..6000], 1..4), machine in machine()) {
        let longest = *lengths.iter().max().unwrap();
        let input: Vec<Record> = (0..longest)
            .flat_map(|value| lengths.iter().zip(0..).filter(move |(length, _)| value < **length).map(move |(_, key)| (Vec::new(), key, value)))
            .collect();
        let (mut found, mut groups, mut more) = (Vec::new(), Groups::default(), Batch::default());
        let integers = |column: &Column| if let Column::Integers(numbers) = column { numbers.clone() } else { panic!("{column:?}") };
        for mut range in shuffle(&input, &CASES[0], &machine, None).into_iter().flatten() {
            while range.next_groups(&mut groups).unwrap() {
                let values = integers(&groups.items.values[0]);
                found.extend(integers(&groups.keys[1]).into_iter().enumerate().map(|(group, key)| (key, values[groups.rows(group)].to_vec())));
                while range.more_items(&mut more).unwrap() {
                    found.last_mut().unwrap().1.extend(integers(&more.values[0]));
                }
            }
        }
        found.sort();
        prop_assert_eq!(found, (0..).zip(lengths.iter().map(|length| (0..*length).collect())).collect::<Vec<(i64, Vec<i64>)>>());
    }
}
