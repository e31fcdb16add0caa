<?xml version="1.0" encoding="UTF-8"?>
<!-- After `mvn kotlin:compile dependency:copy-dependencies`: java -cp 'target/classes:target/dependency/*' EchoKt HOME NAME INVITE -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>echo</artifactId>
  <version>1</version>

  <properties>
    <sheaf.version>0.1.0</sheaf.version>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <kotlin.compiler.daemon>false</kotlin.compiler.daemon>
    <kotlin.compiler.jvmTarget>11</kotlin.compiler.jvmTarget>
  </properties>

  <dependencies>
    <dependency>
      <groupId>sheaf</groupId>
      <artifactId>sheaf-client</artifactId>
      <version>${sheaf.version}</version>
    </dependency>
    <dependency>
      <groupId>sheaf</groupId>
      <artifactId>sheaf-client</artifactId>
      <version>${sheaf.version}</version>
      <classifier>native</classifier>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>src/main/kotlin</sourceDirectory>
    <plugins>
      <plugin>
        <groupId>org.jetbrains.kotlin</groupId>
        <artifactId>kotlin-maven-plugin</artifactId>
        <version>2.2.21</version>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
