//! How S3 is reached, from the settings and the `AWS_*` variables.

use std::time::Duration;

use anyhow::{Result, ensure};
use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use crate::settings::Settings;

/// The settings that concern S3. Those that are empty leave it to the variables.
#[derive(Clone, Default)]
pub struct S3Access {
    options: Vec<(Key, String)>,
    may_ask_instance: bool,
    /// An outage is waited out for this long.
    pub(super) patience: Duration,
}

impl S3Access {
    pub fn of(settings: &Settings) -> Self {
        Self::with_variables(
            settings,
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
        )
    }

    fn with_variables(settings: &Settings, variables: impl Iterator<Item = (String, String)>) -> Self {
        let from_variable = |(name, value): (String, String)| Some((name.to_ascii_lowercase().parse().ok()?, value));
        let mut options: Vec<_> =
            variables.filter(|(name, _)| name.starts_with("AWS_")).filter_map(from_variable).collect();
        // `AWS_REGION` comes after `AWS_DEFAULT_REGION`, and the keys in the settings do not go with another's token.
        options.sort_by_key(|(key, _)| *key != Key::DefaultRegion);
        options.retain(|(key, _)| *key != Key::Token || settings.aws_access_key_id.0.is_empty());
        options.extend([
            (Key::AccessKeyId, settings.aws_access_key_id.0.clone()),
            (Key::SecretAccessKey, settings.aws_secret_access_key.0.clone()),
            (Key::Token, settings.aws_session_token.0.clone()),
            (Key::S3Endpoint, settings.aws_endpoint_url.clone()),
            (Key::Region, settings.aws_region_name.clone()),
        ]);
        options.retain(|(_, value)| !value.is_empty());
        Self { options, may_ask_instance: settings.aws_instance_credentials, patience: settings.download_max_wait }
    }

    fn option(&self, wanted: Key) -> Option<&str> {
        self.options.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| value.as_str())
    }

    /// Returns the description of a client, which has contacted nothing.
    pub(super) fn builder(&self, bucket: &str) -> Result<AmazonS3Builder> {
        let has = |keys: [Key; 2]| keys.into_iter().all(|key| self.option(key).is_some());
        ensure!(
            self.may_ask_instance
                || has([Key::AccessKeyId, Key::SecretAccessKey])
                || has([Key::WebIdentityTokenFile, Key::RoleArn]),
            "there are no keys for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_INSTANCE_CREDENTIALS=true in the \
             settings to use the role of this machine or container. Profiles in ~/.aws are not read"
        );
        let endpoint = self.option(Key::S3Endpoint).or(self.option(Key::Endpoint));
        let is_usable = |url: url::Url| ["http", "https"].contains(&url.scheme()) && url.password().is_none();
        ensure!(
            endpoint.is_none_or(|endpoint| endpoint.parse().is_ok_and(is_usable)),
            "AWS_ENDPOINT_URL must be a URL such as https://s3.example.com, with no password"
        );
        ensure!(
            self.options.iter().all(|(_, value)| !value.contains(char::is_control)),
            "one of the AWS_* values holds a line break or another control character"
        );
        // A part of an upload may be slow, and every request is tried again from outside.
        let client = object_store::ClientOptions::new()
            .with_timeout(Duration::from_secs(180))
            .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http:")));
        let builder = AmazonS3Builder::new()
            .with_client_options(client)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        Ok(self
            .options
            .iter()
            .fold(builder, |builder, (key, value)| builder.with_config(*key, value))
            .with_bucket_name(bucket))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn described(settings: Value, variables: &[(&str, &str)]) -> Result<AmazonS3Builder> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        S3Access::with_variables(&crate::settings::tests::with(settings), variables).builder("bucket")
    }

    #[test]
    fn without_keys_no_client_is_described_unless_the_operator_asks() {
        let container = [("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/a"), ("AWS_ROLE_ARN", "a")];
        for variables in [&[][..], &container, &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")]] {
            assert!(described(json!({}), variables).is_err());
            assert!(described(json!({"AWS_INSTANCE_CREDENTIALS": true}), variables).is_ok());
        }
    }

    #[test]
    fn the_settings_beat_the_variables() {
        let variables =
            [("AWS_ACCESS_KEY_ID", "a"), ("AWS_SESSION_TOKEN", "a"), ("AWS_REGION", "a"), ("AWS_DEFAULT_REGION", "z")];
        let builder = described(json!({"AWS_ACCESS_KEY_ID": "b", "AWS_SECRET_ACCESS_KEY": "b"}), &variables).unwrap();
        let values = [Key::AccessKeyId, Key::Token, Key::Region].map(|key| builder.get_config_value(&key));
        assert_eq!(values, [Some("b".into()), None, Some("a".into())]);
    }
}
