//! The parts of a job, among which an instance finds the one for its role.

use super::bindings::owned::mrhost::job::context;
use crate::batch::{Host, Task};
use crate::driver::Settings;
use crate::module::Module;
use crate::read_task::{self, ReadTask};
use crate::task::{self, MapTask, PartitionTask, ReduceTask};
use crate::{Defaults, Driver, InputFile, Join, Mapper, Partitioner, Reader, Reducer, Result};

type Start<T> = fn(Task) -> Box<T>;
type Open = fn(Task, InputFile, &dyn Host) -> Result<Box<dyn ReadTask>>;

/// It has the methods of the test kit's job, so that one macro builds both.
#[derive(Default)]
pub struct Parts {
    pub(super) reader: Option<Open>,
    mapper: Option<Start<dyn MapTask>>,
    /// Each of these maps the input of its name.
    inputs: Vec<(&'static str, Start<dyn MapTask>)>,
    pub(super) combiner: Option<Start<dyn ReduceTask>>,
    pub(super) reducer: Option<Start<dyn ReduceTask>>,
    pub(super) partitioner: Option<Start<dyn PartitionTask>>,
    driver: Option<fn(Settings) -> Result<Settings>>,
}

impl Parts {
    pub fn reader<R: Reader>(mut self) -> Self {
        self.reader = Some(read_task::open::<R>);
        self
    }

    pub fn mapper<M: Mapper>(mut self) -> Self {
        self.mapper = Some(task::mapper::<M>);
        self
    }

    pub fn input<M: Mapper>(mut self, name: &'static str) -> Self {
        self.inputs.push((name, task::mapper::<M>));
        self
    }

    pub fn join<J: Join>(mut self) -> Self {
        self.reducer = Some(crate::join::task::<J>);
        self
    }

    /// Returns the mapper for this instance's input.
    pub(super) fn chosen_mapper(self) -> Option<Start<dyn MapTask>> {
        self.mapper.or_else(|| {
            let name = context::input_name()?;
            let own = self.inputs.iter().find(|input| input.0 == name);
            own.map(|input| input.1)
        })
    }

    fn has_mapper(&self) -> bool {
        self.mapper.is_some() || !self.inputs.is_empty()
    }

    pub fn combiner<R: Reducer>(mut self) -> Self {
        self.combiner = Some(task::reducer::<R>);
        self
    }

    pub fn reducer<R: Reducer>(mut self) -> Self {
        self.reducer = Some(task::reducer::<R>);
        self
    }

    pub fn partitioner<P: Partitioner>(mut self) -> Self {
        self.partitioner = Some(task::partitioner::<P>);
        self
    }

    pub fn driver<D: Driver>(mut self) -> Self {
        self.driver = Some(Defaults::of::<D>);
        self
    }

    /// The driver's answer.
    pub fn defaults(&self, config: Settings) -> Result<Settings> {
        let mut settings = self.driver.map_or(Ok(Vec::new()), |it| it(config))?;
        settings.push(("task-on-request".into(), "true".into()));
        Ok(settings)
    }

    fn roles(&self) -> String {
        let roles = [
            self.reader.map(|_| "reader"),
            self.has_mapper().then_some("mapper"),
            self.combiner.map(|_| "combiner"),
            self.partitioner.map(|_| "partitioner"),
            self.reducer.map(|_| "reducer"),
        ];
        Vec::from_iter(roles.into_iter().flatten()).join(",")
    }
}

impl Module {
    /// The job that this instance is to run.
    pub fn chosen(self) -> Option<Parts> {
        self.job(context::job_name().as_deref())
    }

    /// The driver's answer. Such a crate exports every role, so it says which are real.
    pub fn defaults(&self, config: Settings) -> Result<Settings> {
        let job = self.chosen();
        let mut settings = job
            .as_ref()
            .map_or(Ok(Vec::new()), |it| it.defaults(config))?;
        let is_step = context::job_name().is_some_and(|name| self.steps.contains(&&*name));
        // The host runs each step as a --mapper, which would otherwise have to have one.
        if is_step && job.as_ref().is_some_and(|job| !job.has_mapper()) {
            settings.retain(|it| it.0 != "mapper");
            settings.push(("mapper".into(), "identity".into()));
        }
        let names = Vec::from_iter(self.jobs.iter().map(|job| job.0));
        settings.push(("roles".into(), job.unwrap_or_default().roles()));
        settings.push(("jobs".into(), names.join(",")));
        if !self.steps.is_empty() {
            settings.push(("steps".into(), self.steps.join(",")));
        }
        Ok(settings)
    }
}
