//! Schema resolution: a file is read with the aliases, defaults and unions of the input's other
//! schemas.
//!
//! Avro resolves a writer's schema against one reader's schema. An input has no single reader's
//! schema, so each of its schemas plays that part in turn, starting with the last.

use std::collections::{HashMap, HashSet};

use super::defaults;
use super::schema::{Field, Schema, Type, Union};

/// Returns those of an input's distinct `schemas` that its files must be resolved against.
pub fn readers(schemas: &[&str]) -> Vec<String> {
    let mut known = HashSet::new();
    let has_news = |text: &&&str| {
        let (Ok(schema), before) = (Schema::parse(text.as_bytes()), known.len()) else {
            return false;
        };
        for record in schema.types.iter().filter_map(Type::as_record) {
            for field in &record.fields {
                let default = field.default.iter().map(|_| None);
                let news = field.aliases.iter().cloned().map(Some).chain(default);
                known.extend(news.map(|news| (record.name.clone(), field.name.clone(), news)));
            }
        }
        for own in &schema.types {
            if let Type::Union(
                union @ Union {
                    needs_names: true, ..
                },
            ) = own
            {
                let names = union.branches.iter().map(|branch| branch.name.clone());
                known.extend(names.map(|name| (String::new(), name, None)));
            }
        }
        known.len() > before
    };
    let mut readers = match schemas {
        [_] => Vec::new(),
        _ => Vec::from_iter(
            schemas
                .iter()
                .rev()
                .filter(has_news)
                .map(|&text| text.to_owned()),
        ),
    };
    readers.reverse();
    readers
}

impl Schema {
    /// Gives fields their later names, and adds those that the file lacks if they have a default.
    /// The columns in `from_folders` get no default.
    pub(super) fn resolve(&mut self, readers: &[String], from_folders: &[&str]) {
        let readers = Vec::from_iter(readers.iter().filter_map(|text| self.add_row(text)));
        // A field may have been renamed twice, in files that come in either order. The readers'
        // own fields are renamed too, so that no default brings an old name back.
        if (self.types.iter().filter_map(Type::as_record))
            .any(|record| (record.fields.iter()).any(|field| !field.aliases.is_empty()))
        {
            for &reader in readers.iter().chain(readers.iter().rev()) {
                for &writer in readers.iter().chain(&[self.row]) {
                    self.for_each_pair(writer, reader, Self::rename_fields);
                }
            }
        }
        for &reader in readers.iter().rev() {
            self.for_each_pair(self.row, reader, |schema, writer, reader| {
                let taken = if writer == schema.row {
                    from_folders
                } else {
                    &[]
                };
                schema.name_branches(writer, reader);
                schema.add_defaults(writer, reader, taken);
            });
        }
    }

    /// Gives a field back an earlier name, if that is among the `wanted` names and its own is not.
    pub(super) fn prefer_names(&mut self, wanted: &HashSet<&str>) {
        for record in self.types.iter_mut().filter_map(Type::as_record_mut) {
            let mut taken: HashSet<_> = record
                .fields
                .iter()
                .map(|field| field.name.clone())
                .collect();
            for field in (record.fields.iter_mut()).filter(|field| !wanted.contains(&*field.name)) {
                let mut aliases = field
                    .aliases
                    .iter()
                    .filter(|alias| wanted.contains(alias.as_str()));
                if let Some(alias) = aliases
                    .find(|alias| taken.insert((*alias).clone()))
                    .cloned()
                {
                    field.rename(&alias);
                }
            }
        }
    }

    fn fields(&self, record: usize) -> &[Field] {
        self.types[record]
            .as_record()
            .map_or(&[], |record| &record.fields)
    }

    /// Visits each record of the writer's row once, with the reader's record in the same place.
    fn for_each_pair(
        &mut self,
        writer: usize,
        reader: usize,
        mut visit: impl FnMut(&mut Self, usize, usize),
    ) {
        let (mut pending, mut seen) = (vec![(writer, reader)], HashSet::new());
        while let Some((writer, reader)) = pending.pop() {
            match (&self.types[writer], &self.types[reader]) {
                (Type::Record(_), Type::Record(_)) if seen.insert(writer) => {
                    visit(self, writer, reader);
                    let theirs = self
                        .fields(reader)
                        .iter()
                        .map(|field| (&field.name, field.of));
                    let theirs: HashMap<_, _> = theirs.collect();
                    let own = self.fields(writer).iter();
                    pending.extend(
                        own.filter_map(|field| Some((field.of, *theirs.get(&field.name)?))),
                    );
                }
                (Type::Array(own), Type::Array(theirs)) | (Type::Map(own), Type::Map(theirs)) => {
                    pending.push((*own, *theirs));
                }
                (Type::Optional(own), _) => pending.extend(own.iter().map(|&own| (own, reader))),
                (_, Type::Optional(theirs)) => {
                    pending.extend(theirs.iter().map(|&theirs| (writer, theirs)));
                }
                (Type::Union(own), Type::Union(theirs)) => {
                    let theirs = theirs
                        .branches
                        .iter()
                        .map(|branch| (&branch.name, branch.of));
                    let theirs: HashMap<_, _> = theirs.collect();
                    let own = own.branches.iter();
                    pending.extend(
                        own.filter_map(|branch| Some((branch.of, *theirs.get(&branch.name)?))),
                    );
                }
                _ => {}
            }
        }
    }

    fn rename_fields(&mut self, writer: usize, reader: usize) {
        let names = |record| -> HashSet<_> {
            self.fields(record)
                .iter()
                .map(|field| &field.name)
                .collect()
        };
        let (own, theirs) = (names(writer), names(reader));
        let mut new_names = HashMap::new();
        for field in self
            .fields(reader)
            .iter()
            .filter(|field| !own.contains(&field.name))
        {
            let mut aliases = field.aliases.iter();
            let old = aliases.find(|alias| own.contains(alias) && !theirs.contains(alias));
            new_names.extend(old.map(|old| (old.clone(), field.name.clone())));
        }
        for field in self.types[writer]
            .as_record_mut()
            .into_iter()
            .flat_map(|record| &mut record.fields)
        {
            if let Some(name) = new_names.get(&field.name) {
                field.rename(name);
            }
        }
    }

    /// Where the reader has a union of several records, the writer's lone record becomes a named
    /// branch too.
    fn name_branches(&mut self, writer: usize, reader: usize) {
        let theirs = self
            .fields(reader)
            .iter()
            .map(|field| (field.name.clone(), field.of));
        let theirs: HashMap<_, _> = theirs.collect();
        let own = self.fields(writer).iter().enumerate();
        let pairs =
            own.filter_map(|(place, field)| Some((place, field.of, *theirs.get(&field.name)?)));
        for (place, own, theirs) in Vec::from_iter(pairs) {
            if let Some(new) = self.as_branch(own, theirs) {
                self.types.push(new);
                let of = self.types.len() - 1;
                if let Some(record) = self.types[writer].as_record_mut() {
                    record.fields[place].of = of;
                }
            }
        }
    }

    /// Returns the type to read `own` as, if a record in it is a branch of a union in `theirs`.
    fn as_branch(&mut self, own: usize, theirs: usize) -> Option<Type> {
        let inside = |this: &mut Self, own, theirs| {
            let new = this.as_branch(own, theirs)?;
            this.types.push(new);
            Some(this.types.len() - 1)
        };
        let (branches, has_index, union) = match (&self.types[own], &self.types[theirs]) {
            (&Type::Array(own), &Type::Array(theirs)) => {
                return inside(self, own, theirs).map(Type::Array);
            }
            (&Type::Map(own), &Type::Map(theirs)) => {
                return inside(self, own, theirs).map(Type::Map);
            }
            (Type::Record(_), Type::Union(union)) => (vec![own], false, union),
            (Type::Optional(branches), Type::Union(union)) => (branches.clone(), true, union),
            _ => return None,
        };
        let branch = |of: usize| {
            let name = match &self.types[of] {
                Type::Null => return Some(Field::new("null", of)),
                other => other.as_record()?.name.rsplit('.').next()?,
            };
            let is_theirs =
                union.needs_names && union.branches.iter().any(|branch| branch.name == name);
            is_theirs.then(|| Field::new(name, of))
        };
        let branches: Vec<_> = branches.into_iter().map(branch).collect::<Option<_>>()?;
        let has_record = branches
            .iter()
            .any(|branch| self.types[branch.of].as_record().is_some());
        has_record.then_some(Type::Union(Union {
            branches,
            needs_names: true,
            has_index,
        }))
    }

    fn add_defaults(&mut self, writer: usize, reader: usize, taken: &[&str]) {
        // Columns whose names differ only in case are matched.
        let own = self.fields(writer).iter().map(|field| field.name.as_str());
        let own: HashSet<_> = own
            .chain(taken.iter().copied())
            .map(str::to_lowercase)
            .collect();
        let lacking =
            (self.fields(reader).iter()).filter(|field| !own.contains(&field.name.to_lowercase()));
        let with_value = |field: &Field| {
            let bytes = defaults::encode(&self.types, field.of, field.default.as_ref()?)?;
            Some((field.clone(), bytes))
        };
        for (mut field, bytes) in Vec::from_iter(lacking.filter_map(with_value)) {
            self.types.push(Type::Default(field.of, bytes));
            field.of = self.types.len() - 1;
            if let Some(record) = self.types[writer].as_record_mut() {
                record.fields.push(field);
            }
        }
    }
}
