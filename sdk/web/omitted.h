// What a browser's SQLite leaves out. A home is one table of bytes, and sdk/src/home/sqlite.rs has all
// its statements, so most of SQL would only add to the download.

#undef SQLITE_ENABLE_API_ARMOR
#undef SQLITE_ENABLE_COLUMN_METADATA
#undef SQLITE_ENABLE_DBSTAT_VTAB
#undef SQLITE_ENABLE_FTS5
#undef SQLITE_ENABLE_MATH_FUNCTIONS
#undef SQLITE_ENABLE_PREUPDATE_HOOK
#undef SQLITE_ENABLE_RTREE
#undef SQLITE_ENABLE_SESSION
#undef SQLITE_ENABLE_UNLOCK_NOTIFY

#define SQLITE_DEFAULT_MEMSTATUS 0
#define SQLITE_UNTESTABLE 1

#define SQLITE_OMIT_ALTERTABLE 1
#define SQLITE_OMIT_ANALYZE 1
#define SQLITE_OMIT_AUTHORIZATION 1
#define SQLITE_OMIT_AUTOINCREMENT 1
#define SQLITE_OMIT_AUTOMATIC_INDEX 1
#define SQLITE_OMIT_BETWEEN_OPTIMIZATION 1
#define SQLITE_OMIT_BLOB_LITERAL 1
#define SQLITE_OMIT_CAST 1
#define SQLITE_OMIT_CHECK 1
#define SQLITE_OMIT_COMPILEOPTION_DIAGS 1
#define SQLITE_OMIT_COMPOUND_SELECT 1
#define SQLITE_OMIT_DATETIME_FUNCS 1
#define SQLITE_OMIT_DECLTYPE 1
#define SQLITE_OMIT_DESERIALIZE 1
#define SQLITE_OMIT_EXPLAIN 1
#define SQLITE_OMIT_FLAG_PRAGMAS 1
#define SQLITE_OMIT_FOREIGN_KEY 1
#define SQLITE_OMIT_GENERATED_COLUMNS 1
#define SQLITE_OMIT_INCRBLOB 1
#define SQLITE_OMIT_INTEGRITY_CHECK 1
#define SQLITE_OMIT_INTROSPECTION_PRAGMAS 1
#define SQLITE_OMIT_JSON 1
#define SQLITE_OMIT_LIKE_OPTIMIZATION 1
#define SQLITE_OMIT_OR_OPTIMIZATION 1
#define SQLITE_OMIT_PROGRESS_CALLBACK 1
#define SQLITE_OMIT_REINDEX 1
#define SQLITE_OMIT_SCHEMA_PRAGMAS 1
#define SQLITE_OMIT_SCHEMA_VERSION_PRAGMAS 1
#define SQLITE_OMIT_SUBQUERY 1
#define SQLITE_OMIT_TCL_VARIABLE 1
#define SQLITE_OMIT_TRACE 1
#define SQLITE_OMIT_TRIGGER 1
#define SQLITE_OMIT_UPSERT 1
#define SQLITE_OMIT_UTF16 1
#define SQLITE_OMIT_VACUUM 1
#define SQLITE_OMIT_VIEW 1
#define SQLITE_OMIT_VIRTUALTABLE 1
#define SQLITE_OMIT_WINDOWFUNC 1
#define SQLITE_OMIT_XFER_OPT 1

// SQLite's parser comes generated for all of SQL, and still names what those options take away. Only a
// statement with such a feature gets there, and it traps. Each macro also turns the function's
// prototype into one of its stand-in.
static void omitted(void) { __builtin_trap(); }
static void *omittedValue(void) { __builtin_trap(); }
static struct SrcList *omittedList(void) { __builtin_trap(); }

#define sqlite3AlterAddConstraint(...) omitted()
#define sqlite3AlterBeginAddColumn(...) omitted()
#define sqlite3AlterDropColumn(...) omitted()
#define sqlite3AlterDropConstraint(...) omitted()
#define sqlite3AlterFinishAddColumn(...) omitted()
#define sqlite3AlterRenameColumn(...) omitted()
#define sqlite3AlterRenameTable(...) omitted()
#define sqlite3AlterSetNotNull(...) omitted()
#define sqlite3Analyze(...) omitted()
#define sqlite3BeginTrigger(...) omitted()
#define sqlite3CreateView(...) omitted()
#define sqlite3DeleteTriggerStep(...) omitted()
#define sqlite3DropTrigger(...) omitted()
#define sqlite3FinishTrigger(...) omitted()
#define sqlite3PagerClearCache(...) omitted()
#define sqlite3Reindex(...) omitted()
#define sqlite3Vacuum(...) omitted()
#define sqlite3VtabArgExtend(...) omitted()
#define sqlite3VtabArgInit(...) omitted()
#define sqlite3VtabBeginParse(...) omitted()
#define sqlite3VtabFinishParse(...) omitted()
#define sqlite3WindowChain(...) omitted()
#define sqlite3WindowListDelete(...) omitted()
#define sqliteViewResetAll(...) omitted()
#define recomputeColumnsUsed(...) omitted()
#define renumberCursors(...) omitted()
#define sqlite3TriggerDeleteStep(...) omittedValue()
#define sqlite3TriggerInsertStep(...) omittedValue()
#define sqlite3TriggerSelectStep(...) omittedValue()
#define sqlite3TriggerUpdateStep(...) omittedValue()
#define sqlite3WindowAlloc(...) omittedValue()
#define sqlite3WindowAssemble(...) omittedValue()
#define sqlite3SrcListDup(...) omittedList()
// The parser assigns to this field of a struct, which no longer has it.
#define pWinDefn iLimit = 0; omitted(); void *windows

// Only CURRENT_TIME and its kin call these, and the browser's C library has neither.
#include <time.h>
#define gmtime(...) omittedValue()
#define strftime(...) omitted()
