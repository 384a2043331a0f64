<?xml version="1.0" encoding="UTF-8"?>
<!-- Only a list of jars: the open-source Unity Catalog server and what it needs to run. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>uc-polars</groupId>
  <artifactId>interop-catalog</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.unitycatalog</groupId>
      <artifactId>unitycatalog-server</artifactId>
      <version>0.8.0</version>
    </dependency>
  </dependencies>
</project>
