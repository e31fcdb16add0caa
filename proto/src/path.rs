//! Expands `~` in paths that no shell has expanded, such as those in `--flag=~/x`, in environment
//! variables and in settings files.

use std::{
    env, io,
    path::{Path, PathBuf},
};

/// `path`, with the user's home folder in place of a leading `~`.
pub fn expand_home(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    resolve(Path::new(""), path.as_ref())
}

/// As [`expand_home`], for a path that is otherwise relative to `folder`.
///
/// If the path exists only under a folder that is literally named `~`, that one is used. Otherwise
/// a relay or a device that was set up in such a folder would start again empty.
pub fn resolve(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    resolve_for(env::home_dir, folder, path)
}

fn resolve_for(
    home: impl FnOnce() -> Option<PathBuf>,
    folder: &Path,
    path: &Path,
) -> io::Result<PathBuf> {
    let literal = folder.join(path);
    if !path.as_os_str().as_encoded_bytes().starts_with(b"~") {
        return Ok(literal);
    }
    let refuse = |problem: &str| {
        let advice = "give the whole path, or put ./ before a name that starts with ~";
        let message = format!("{problem}; {advice}");
        Err(io::Error::new(io::ErrorKind::InvalidInput, message))
    };
    let Ok(rest) = path.strip_prefix("~") else {
        // `~draft.txt` alone is a file's name, but in `~bob/notes` the writer means Bob's home
        // folder.
        let mut parts = path.iter();
        return match (parts.next(), parts.next()) {
            (Some(first), Some(_)) if !folder.join(first).exists() => {
                refuse("~NAME for another user's home folder is not supported")
            }
            _ => Ok(literal),
        };
    };
    let Some(mut expanded) = home() else {
        return refuse("~ stands for the home folder, but HOME is not set");
    };
    expanded.push(rest);
    // A final slash says that the path is a folder.
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        expanded.push("");
    }
    match (literal.exists(), expanded.exists()) {
        (true, true) => refuse("the path exists both in the home folder and in a folder named ~"),
        (true, false) => Ok(literal),
        (false, _) => Ok(expanded),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_leading_tilde_is_the_home_folder() {
        let resolve = |path: &str| {
            let found = resolve_for(|| Some("/home/zoë".into()), "/etc".as_ref(), path.as_ref());
            found.map(|it| it.display().to_string())
        };
        for (written, meant) in [
            ("~", "/home/zoë/"),
            ("~/a b", "/home/zoë/a b"),
            ("~//a/", "/home/zoë/a/"),
            ("a/~/b", "/etc/a/~/b"),
            ("./~/a", "/etc/./~/a"),
            ("~$plan.docx", "/etc/~$plan.docx"),
        ] {
            assert_eq!(resolve(written).unwrap(), meant);
        }
        assert!(resolve("~bob/a").unwrap_err().to_string().contains("~NAME"));
        let homeless = resolve_for(|| None, "".as_ref(), "~/a".as_ref());
        assert!(homeless.unwrap_err().to_string().contains("HOME"));
    }
}
