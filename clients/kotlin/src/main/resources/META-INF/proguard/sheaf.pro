# For R8. JNA and protobuf find these members by their names.
-keep class com.sun.jna.** { *; }
-keep class sheaf.ffi.** { *; }
-keepclassmembers class sheaf.daemon.v1.** extends com.google.protobuf.GeneratedMessageLite { <fields>; }
-dontwarn java.awt.**
