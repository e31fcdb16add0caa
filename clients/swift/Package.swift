// swift-tools-version: 5.9
// `make package` builds both targets' files.
import PackageDescription

let package = Package(
    name: "Sheaf",
    platforms: [.iOS(.v15)],
    products: [.library(name: "Sheaf", targets: ["Sheaf"])],
    targets: [
        .binaryTarget(name: "SheafFFI", path: "build/SheafFFI.xcframework"),
        .target(
            name: "Sheaf",
            dependencies: ["SheafFFI"],
            path: "build/Sheaf",
            linkerSettings: [.linkedFramework("Security"), .linkedFramework("CoreFoundation")]
        ),
    ]
)
