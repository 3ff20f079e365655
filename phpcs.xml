<?xml version="1.0"?>
<ruleset name="hotprobe">
  <file>examples</file>
  <file>tests/workloads/php</file>
  <arg name="extensions" value="php"/>
  <rule ref="PSR12">
    <!-- These are one-file programs, not libraries, and some need a class without a namespace. -->
    <exclude name="PSR1.Files.SideEffects"/>
    <exclude name="PSR1.Classes.ClassDeclaration"/>
    <exclude name="PSR12.Files.FileHeader"/>
    <!-- PHP itself names the methods of a stream wrapper. -->
    <exclude name="PSR1.Methods.CamelCapsMethodName"/>
  </rule>
</ruleset>
