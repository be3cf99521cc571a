<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it names the jars that the PyPI package delta-spark needs, for Maven to fetch. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>maintainer</groupId>
  <artifactId>interop</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <!-- Both versions follow requirements.txt: 4.2 is pyspark's, 4.4.1 is delta-spark's. -->
    <dependency>
      <groupId>io.delta</groupId>
      <artifactId>delta-spark_4.2_2.13</artifactId>
      <version>4.4.1</version>
    </dependency>
  </dependencies>
</project>
