"""We read, and add to, tables that Spark made on disk."""

from harness.rows import rows
from harness.spark import sql_name
from samples import ALL_TYPES, ODD_PARTITIONS, together
from shapes import every_shape


def create_from(spark, table, file, select="*", clause=""):
    source = f"SELECT {select} FROM parquet.`{file}`"
    spark.run(f"CREATE TABLE {sql_name(table)} USING delta {clause} AS {source}")


def test_every_type_and_maps(ucp, spark, table):
    create_from(spark, table, ucp.file(ALL_TYPES), "*, map('k', point, 'none', null) AS m")
    theirs = spark.read(table)
    assert rows(theirs, without="m") == rows(ALL_TYPES)
    assert rows(ucp.scan(table)) == rows(theirs)

    ucp.write(table, ucp.scan(table))
    assert rows(spark.read(table)) == rows(together(theirs, theirs))


def test_every_shape(ucp, spark, table):
    shapes = every_shape()
    create_from(spark, table, ucp.file(shapes))
    ucp.run("update", table, "--set", "id=id")
    for read in (ucp.scan(table, "--version", 0), spark.read(table)):
        assert read.cast(shapes.schema).sort_by("id").equals(shapes)


def test_odd_partition_values(ucp, spark, table):
    odd = ODD_PARTITIONS["string"]
    create_from(spark, table, ucp.file(odd), clause="PARTITIONED BY (p)")
    assert rows(ucp.scan(table)) == rows(odd)

    ucp.write(table, odd)
    assert rows(spark.read(table)) == rows(together(odd, odd))


def test_spark_removes_our_files_under_odd_paths(ucp, spark, table):
    odd = ODD_PARTITIONS["string"]
    ucp.write(table, odd, "--partition-by", "p")
    spark.run(f"DELETE FROM {sql_name(table)} WHERE id > 0")
    assert rows(ucp.scan(table)) == rows(odd.slice(0, 1))
