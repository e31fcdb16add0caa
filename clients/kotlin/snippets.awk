# Writes each Kotlin block of the pages to a file and a package of its own, named after `to`.
/^```$/ { file = "" }
file { print > file }
/^```kotlin$/ { file = to (++count) ".kt"; print "package snippet" count > file }
