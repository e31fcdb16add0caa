//! Writes the Kotlin client's calls and refusals from `daemon.proto`, to standard output.
//!
//! `protoc` makes the message classes. This adds a method for each call, whose parameters are the
//! request's fields, a subclass of `RefusedException` for each reason, and a property that may be
//! null for each field that may be absent.

use std::{env, error::Error, io::Write, path::PathBuf};

use heck::{ToLowerCamelCase, ToUpperCamelCase};
use protox::{
    Compiler,
    prost_reflect::{
        EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, MethodDescriptor,
    },
};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).map(PathBuf::from);
    let path = path.ok_or("usage: sheaf-kotlin-generator PATH/daemon.proto")?;
    let mut compiler = Compiler::new(path.parent())?;
    compiler.include_source_info(true).open_file(&path)?;
    let pool = compiler.descriptor_pool();
    let service = pool.services().next().ok_or("there is no service")?;
    let file = service.parent_file();
    let reasons = file.enums().find(|it| it.name() == "Reason");

    let calls: String = service.methods().map(|it| call(&it)).collect();
    let refusals = refusals(&reasons.ok_or("there is no enum Reason")?);
    let properties: String = pool.all_messages().map(|it| properties(&it)).collect();
    let package = file.package_name();
    Ok(write!(
        std::io::stdout(),
        "// Generated from daemon.proto. Do not edit.
package sheaf

import com.google.protobuf.ByteString
import com.google.protobuf.MessageLite
import com.google.protobuf.Parser
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.emptyFlow
import kotlinx.coroutines.flow.single
import {package}.Reason
import {package}.Refusal

/** Every call of daemon.proto. One that gives a [Flow] is made each time that is collected. */
public abstract class Calls internal constructor() {{
    internal abstract fun <R> call(
        method: String,
        responses: Parser<R>,
        first: MessageLite,
        rest: Flow<MessageLite> = emptyFlow(),
    ): Flow<R>
{calls}}}
{refusals}{properties}"
    )?)
}

fn call(method: &MethodDescriptor) -> String {
    let (request, response) = (class(&method.input()), class(&method.output()));
    let (file, name) = (method.parent_file(), method.name());
    let mut documentation = comment(&file, method.path());
    let (parameters, requests) = if method.is_client_streaming() {
        documentation += "\n\n[rest] is collected again if a suspension cuts the call short.";
        let parameters = format!("first: {request}, rest: Flow<{request}>");
        (parameters, "first, rest".into())
    } else {
        let (mut parameters, mut setters) = (String::new(), String::new());
        for field in method.input().fields() {
            let (name, about) = (camel(&field), comment(&file, field.path()));
            if !about.is_empty() {
                documentation += &format!("\n@param {name} {about}");
            }
            let (parameter, setter) = parameter(&field);
            parameters += &format!("\n        {parameter},");
            setters += &format!("\n            {setter}");
        }
        let built = format!("{request}.newBuilder().also {{ builder_ ->{setters}\n        }}");
        (parameters + "\n    ", built + ".build()")
    };
    let (modifier, result, end) = match method.is_server_streaming() {
        true => ("", format!("Flow<{response}>"), ""),
        false => ("suspend ", response.clone(), ".single()"),
    };
    format!(
        "\n{}    public {modifier}fun `{}`({parameters}): {result} =
        call({name:?}, {response}.parser(), {requests}){end}\n",
        kdoc(&documentation),
        name.to_lower_camel_case(),
    )
}

/// A field as a parameter with its default, and the statement that puts it into the request.
fn parameter(field: &FieldDescriptor) -> (String, String) {
    let (name, upper) = (camel(field), field.name().to_upper_camel_case());
    let (kind, zero) = kotlin_type(&field.kind());
    let (kind, default, setter) = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let [key, value] = [entry.map_entry_key_field(), entry.map_entry_value_field()]
                .map(|it| kotlin_type(&it.kind()).0);
            (format!("Map<{key}, {value}>"), "emptyMap()", "putAll")
        }
        _ if field.is_list() => (format!("List<{kind}>"), "emptyList()", "addAll"),
        _ if field.supports_presence() => (kind + "?", "null", "set"),
        _ => (kind, &*zero, "set"),
    };
    let condition = match field.supports_presence() {
        true => format!("if (`{name}` != null) "),
        false => String::new(),
    };
    (
        format!("`{name}`: {kind} = {default}"),
        format!("{condition}builder_.{setter}{upper}(`{name}`)"),
    )
}

fn refusals(reasons: &EnumDescriptor) -> String {
    let (mut classes, mut cases) = (String::new(), String::new());
    let inherit = "internal constructor(message: String, refusal: Refusal) :
        RefusedException(message, refusal)";
    for reason in reasons.values().filter(|it| it.number() != 0) {
        let about = kdoc(&comment(&reasons.parent_file(), reason.path()));
        let (constant, words) = (reason.name(), reason.name().trim_start_matches("REASON_"));
        let class = words.to_upper_camel_case();
        classes += &format!("\n{about}    public class {class} {inherit}\n");
        cases += &format!("    Reason.{constant} -> RefusedException.{class}(message, refusal)\n");
    }
    format!(
        "
/** The call was refused. The message may quote other people, so escape it before showing it. */
public open class RefusedException internal constructor(
    message: String,
    /** The reason with its details. */
    public val refusal: Refusal,
) : SheafException(message) {{
    /** Why, for programs. Each reason also has a subclass. */
    public val reason: Reason get() = refusal.reason
{classes}}}

internal fun refused(message: String, refusal: Refusal): RefusedException = when (refusal.reason) {{
{cases}    else -> RefusedException(message, refusal)
}}
"
    )
}

fn properties(message: &MessageDescriptor) -> String {
    let property = |field: FieldDescriptor| {
        let (name, upper) = (camel(&field), field.name().to_upper_camel_case());
        format!(
            "\n/** `{name}`, or null if it is absent. */
public val {}.{name}OrNull: {}? get() = if (has{upper}()) get{upper}() else null\n",
            class(message),
            kotlin_type(&field.kind()).0,
        )
    };
    let optional = message.fields().filter(FieldDescriptor::supports_presence);
    let optional = optional.filter(|_| !message.is_map_entry());
    optional.map(property).collect()
}

/// The type, and the value that stands for a field that is not set.
fn kotlin_type(kind: &Kind) -> (String, String) {
    let (name, zero) = match kind {
        Kind::Message(message) => return (class(message), "null".into()),
        Kind::Enum(values) => {
            let (name, zero) = (values.full_name(), values.default_value());
            return (name.into(), format!("{name}.{}", zero.name()));
        }
        Kind::Bool => ("Boolean", "false"),
        Kind::String => ("String", "\"\""),
        Kind::Bytes => ("ByteString", "ByteString.EMPTY"),
        Kind::Float => ("Float", "0f"),
        Kind::Double => ("Double", "0.0"),
        Kind::Int32 | Kind::Uint32 | Kind::Sint32 | Kind::Fixed32 | Kind::Sfixed32 => ("Int", "0"),
        Kind::Int64 | Kind::Uint64 | Kind::Sint64 | Kind::Fixed64 | Kind::Sfixed64 => ("Long", "0"),
    };
    (name.into(), zero.into())
}

fn class(message: &MessageDescriptor) -> String {
    message.full_name().into()
}

fn camel(field: &FieldDescriptor) -> String {
    field.name().to_lower_camel_case()
}

/// The comment above the declaration at `path`.
fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let info = file.file_descriptor_proto().source_code_info.iter();
    let found = info.flat_map(|it| &it.location).find(|it| it.path == path);
    let lines = found.map_or("", |it| it.leading_comments()).lines();
    Vec::from_iter(lines.map(str::trim)).join("\n")
}

fn kdoc(text: &str) -> String {
    // Kotlin's comments nest, so neither mark may be in the text.
    let text = text.replace("/*", "/&#42;").replace("*/", "&#42;/");
    let lines = String::from_iter(text.lines().map(|it| format!("     * {it}\n")));
    format!("    /**\n{lines}     */\n")
}
