//! The flags for spark-submit.

use mrhost_core::error::{Error, Result};
use mrhost_core::flag::{Flag, Rules, Scope, SetBy, set};

#[derive(Clone, Debug, Default)]
pub(crate) struct SparkOptions {
    pub(super) master: Option<String>,
    pub(super) arguments: Vec<String>,
}

impl SparkOptions {
    pub(crate) fn check_unused(&self) -> Result<()> {
        if self.master.is_some() || !self.arguments.is_empty() {
            return Err(Error::usage(
                "--master and arguments for spark-submit need --runner spark",
            ));
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        let words = self.arguments.join("=");
        if words.contains("--deploy-mode=cluster") || words.contains(".deployMode=cluster") {
            return Err(Error::usage(
                "--deploy-mode cluster cannot work: the driver runs beside mrhost",
            )
            .with_help("leave it out, and run mrhost where the executors can reach it"));
        }
        Ok(())
    }
}

pub(crate) const FLAGS: &[Flag<SparkOptions>] = &[
    Flag {
        name: "master",
        value: "URL",
        help: "The Spark cluster, such as spark://HOST:7077 or yarn [default: spark-submit's]",
        rules: Rules::new(Scope::Job, SetBy::Operator).no_effect_on_output(),
        apply: |options, text| set(&mut options.master, Ok(text.to_owned())),
    },
    Flag {
        name: "spark-arg",
        value: "ARG",
        help: "An argument for spark-submit, as is all that follows --; repeats",
        rules: Rules::new(Scope::Job, SetBy::Operator)
            .repeats()
            .no_effect_on_output(),
        apply: |options, text| {
            options.arguments.push(text.into());
            Ok(())
        },
    },
];
