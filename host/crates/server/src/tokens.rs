//! `mrhost token`. It works on the state folder itself, whether or not the server runs.

use mrhost_core::error::{Error, Result};
use mrhost_core::flag;
use serde_json::Value;

use super::config::{Config, DEFAULT_TENANT};
use super::database::{Connection, Database, audit, tokens};
use super::error::{ApiError, ApiResult};
use super::folder::Folder;

pub struct Tokens {
    config: Config,
    database: Database,
}

fn create(
    db: &Connection,
    tenant: Option<&str>,
    is_operator: bool,
    life: Option<std::time::Duration>,
) -> ApiResult<String> {
    let (id, secret) = tokens::create(db, tenant, is_operator, life)?;
    let action = if is_operator {
        "create-operator-token"
    } else {
        "create-token"
    };
    audit::record(db, tenant, None, action, &id)?;
    Ok(secret)
}

pub(crate) fn first(database: &Database) -> ApiResult<Option<String>> {
    database.write(|db| match tokens::list(db)?.is_empty() {
        true => create(db, Some(DEFAULT_TENANT), true, None).map(Some),
        false => Ok(None),
    })
}

impl Tokens {
    pub fn open(config: Config) -> Result<Self> {
        Folder::create(&config.state)?;
        let database = Database::open(&Folder(config.state.clone()).database())?;
        Ok(Self { config, database })
    }

    /// Makes a token and returns its secret, which is not stored.
    pub fn create(
        &self,
        tenant: Option<&str>,
        is_operator: bool,
        expires: Option<&str>,
    ) -> Result<String> {
        if let Some(name) = tenant.filter(|name| !self.config.tenants.contains_key(*name)) {
            let help = match &self.config.file {
                Some(file) => format!("add [tenants.{name}] to {}", file.display()),
                None => format!("without --config the one tenant is called {DEFAULT_TENANT}"),
            };
            return Err(Error::usage(format!("there is no tenant {name}")).with_help(help));
        }
        let life = expires.map(flag::duration).transpose();
        let life =
            life.map_err(|why| Error::usage(format!("invalid value for --expires: {why}")))?;
        let created = self
            .database
            .write(|db| create(db, tenant, is_operator, life));
        created.map_err(ApiError::for_operator)
    }

    pub fn list(&self) -> Result<Vec<Value>> {
        self.database
            .read(tokens::list)
            .map_err(ApiError::for_operator)
    }

    /// `named` is the token's id, or the token itself.
    pub fn revoke(&self, named: &str) -> Result<()> {
        let revoked = self.database.write(|db| {
            let unknown = || {
                ApiError::not_found("there is no such token")
                    .with_help("mrhost token list shows their ids")
            };
            let token = tokens::revoke(db, named)?.ok_or_else(unknown)?;
            audit::record(db, token.tenant.as_deref(), None, "revoke-token", &token.id)
        });
        revoked.map_err(ApiError::for_operator)
    }
}
