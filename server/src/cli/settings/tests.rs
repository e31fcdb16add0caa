use std::fs;

use super::*;

const FILED: &str = "a-token-from-a-file-of-over-32-bytes";

fn load(text: &str, variables: &[(&str, &str)], args: &[&str]) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("relay.toml");
    fs::write(&path, text).unwrap();
    fs::write(folder.path().join("token"), format!("\u{feff}{FILED}\r\n")).unwrap();
    let mut variables: Variables = variables
        .iter()
        .map(|(a, b)| (a.into(), b.into()))
        .collect();
    variables.insert(CONFIG_VARIABLE.into(), path.into());
    let command = clap::Command::new("")
        .no_binary_name(true)
        .args(flags(true));
    Settings::load(&command.get_matches_from(args), &variables)
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let text = "data = 'here'\nrealm = 'file'\nlisten = '0.0.0.0:1'\nadvertise = ['a:1']\n\
                [limits]\npipes = 0x10\nconnections = 1_000\n";
    let variables = [
        ("SHEAF_RELAY_REALM", "variable"),
        ("SHEAF_RELAY_LISTEN", "[::]:2"),
        ("SHEAF_RELAY_LIMITS_PIPES", ""),
        ("SHEAF_RELAY_LIMITS_RETENTION_DAYS", "7"),
        ("SHEAF_RELAY_LISTN", "x"),
    ];
    let args = "--realm flag --advertise b:1,c:1 --advertise d:1 --limits-blob-bytes 9";
    let args: Vec<_> = args.split(' ').collect();
    for text in [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let settings = load(&text, &variables, &args).unwrap();
        let (config, limits) = (&settings.config, &settings.config.limits);
        assert!(config.data.is_absolute() && config.data.ends_with("here"));
        assert_eq!(config.realm.as_deref(), Some("flag"));
        assert_eq!(config.listen.to_string(), "[::]:2");
        assert_eq!(config.advertise, ["b:1", "c:1", "d:1"]);
        assert_eq!((limits.pipes, limits.connections), (16, 1_000));
        assert_eq!((limits.retention_days, limits.blob_bytes), (7, 9));
        assert_eq!(settings.unknown_variables, ["SHEAF_RELAY_LISTN"]);
    }
}

#[test]
fn names_and_capitals_are_taken_as_people_write_them() {
    for (given, meant) in [("MM768", "mm768"), ("X-Wing", "xwing")] {
        let text =
            format!("listen = 'LocalHost:7'\nsuite = '{given}'\n[operations]\nlisten = 'OFF'");
        let config = load(&text, &[], &[]).unwrap().config;
        assert_eq!(config.listen.to_string(), "127.0.0.1:7");
        assert_eq!(config.suite.as_deref(), Some(meant));
    }
}

#[test]
fn a_tilde_is_the_home_folder_wherever_a_path_is_given() {
    let meant = std::env::home_dir().unwrap().join("relay");
    for settings in [
        load("data = '~/relay'", &[], &[]),
        load("", &[("SHEAF_RELAY_DATA", "~/relay")], &[]),
        load("", &[], &["--data=~/relay"]),
    ] {
        assert_eq!(settings.unwrap().config.data, meant);
    }
    let error = load("data = '~bob/relay'", &[], &[]).err().unwrap();
    assert!(
        error.contains("line 1: data cannot be used: ~NAME"),
        "{error}"
    );
}

#[test]
fn a_problem_names_its_key_and_where_it_is() {
    for (lines, problem) in [
        (
            "\nlisen = 'x'",
            "\"lisen\" is no setting; known here are data, listen",
        ),
        ("\n[limit]", "\"limit\" is no setting"),
        ("\npipes = 3", "pipes goes in [limits]"),
        ("[log]\ndata = 'x'", "data goes before the first section"),
        ("\nlisten = 7443", "listen must be an address and a port"),
        (
            "\nlisten = '0:7443'",
            "listen must be an address and a port",
        ),
        (
            "\nbalancers = '10.0.0.1:80'",
            "is neither an IP address without a port",
        ),
        ("\nlisten = 0.0.0.0:1", "listen is not valid TOML"),
        ("\nlisten = ['a']", "listen must be a string"),
        ("\nrealm = 'b'", "realm is not valid TOML: duplicate key"),
        (
            "\nadvertise = ['a:1', 2]",
            "advertise must be a string or a list",
        ),
        ("\nadvertise = 'no-port'", "advertise is not valid"),
        ("\ndata = ''", "data is empty"),
        ("[tls]\nkey = 'k'", "tls.key needs tls.certificate"),
        ("[log]\nformat = 'xml'", "log.format must be text or json"),
        ("[limits]\npipes = 0", "limits.pipes must be at least 1"),
        (
            "[limits]\npipes = -1",
            "limits.pipes must be a whole number",
        ),
        (
            "[limits]\npipes = 1.5",
            "limits.pipes must be a whole number",
        ),
        ("[limits]\npipes =", "pipes is not valid TOML"),
        (
            "[limits]\ndevices_per_account = 257",
            "account must be at most 256",
        ),
    ] {
        let text = format!("\u{feff}realm = 'a'\n{lines}\n").replace('\n', "\r\n");
        let error = load(&text, &[], &[]).err().unwrap();
        assert!(
            error.contains("relay.toml\", line 3: ") && error.contains(problem),
            "{error}"
        );
    }
    let error = load("", &[("SHEAF_RELAY_LOG_LEVEL", "loud")], &[]).err();
    assert!(
        error
            .unwrap()
            .starts_with("SHEAF_RELAY_LOG_LEVEL: log.level must")
    );
    let error = load("", &[], &["--limits-pipes", "few"]).err();
    assert!(
        error
            .unwrap()
            .starts_with("--limits-pipes: limits.pipes must")
    );
}

#[test]
fn a_secret_can_come_from_a_file_and_is_never_shown() {
    const TOKEN: &str = "a-token-from-a-variable-of-32-bytes";
    let from_file = "[admin]\ntoken_file = 'token'\nlisten = '127.0.0.1:1'";
    let settings = load(from_file, &[], &[]).unwrap();
    assert!(settings.config.admin.token.unwrap().is(FILED.as_bytes()));
    let settings = load(from_file, &[("SHEAF_RELAY_ADMIN_TOKEN", TOKEN)], &[]).unwrap();
    assert!(settings.config.admin.token.unwrap().is(TOKEN.as_bytes()));
    assert_eq!(settings.given["admin.token"].0, "(secret)");
    assert!(flags(true).all(|flag| flag.get_long() != Some("admin-token")));

    for lines in [
        "token = hunter2",
        "token = 'hunter2",
        "token = 'hunter2é'",
        "token = ['hunter2']",
        "tokn = 'hunter2'",
        "hunter2",
        "token_file = 'hunter2'",
        "token = 'hunter2'\ntoken_file = 'token'",
    ] {
        let error = load(
            &format!("[admin]\n{lines}\nlisten = '127.0.0.1:1'"),
            &[],
            &[],
        )
        .err()
        .unwrap();
        assert!(
            error.contains("line 2") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn every_setting_is_documented_and_the_examples_load() {
    let page = include_str!("../../../../docs/operations.md");
    let listed = |key: &&Key| matches!(key.kind, Kind::Option(_) | Kind::Secret);
    for Key { name: key, .. } in KEYS.iter().filter(listed) {
        assert!(page.contains(&format!("| `{key}` |")), "{key}");
    }
    let example = page.split("```toml").nth(1).unwrap().split("```").next();
    for text in [
        example.unwrap(),
        include_str!("../../../../deploy/systemd/relay.toml"),
    ] {
        assert!(load(text, &[], &[]).unwrap().config.folder().is_ok());
    }
}
