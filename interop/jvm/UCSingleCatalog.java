package io.unitycatalog.spark;

import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.delta.catalog.DeltaCatalog;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Our stand-in for the Unity Catalog Spark connector; this is not that project's code.
 *
 * <p>Delta Spark has its own client for the catalog's Delta API, which loads, stages, registers
 * and commits. It turns that client on when it sees the connector's class and package names, so
 * this class bears them and leaves all the work to Delta.
 */
public final class UCSingleCatalog extends DeltaCatalog {
  @Override
  public void initialize(String name, CaseInsensitiveStringMap options) {
    setDelegateCatalog(new NoOtherTables(name));
    super.initialize(name, options);
  }

  @Override
  public boolean tableExists(Identifier table) {
    try {
      return loadTable(table) != null;
    } catch (Exception error) {
      // Delta's Scala code throws this checked exception without declaring it.
      if (error instanceof NoSuchTableException) {
        return false;
      }
      throw error;
    }
  }

  /** Where Delta sends what its client does not cover, such as tables in other formats. */
  private record NoOtherTables(String name) implements TableCatalog {
    @Override
    public void initialize(String name, CaseInsensitiveStringMap options) {}

    @Override
    public Table loadTable(Identifier table) throws NoSuchTableException {
      throw new NoSuchTableException(table);
    }

    @Override
    public Identifier[] listTables(String[] namespace) {
      throw new UnsupportedOperationException("listing needs the real connector");
    }

    @Override
    public Table alterTable(Identifier table, TableChange... changes) {
      throw new UnsupportedOperationException("altering needs the real connector");
    }

    @Override
    public boolean dropTable(Identifier table) {
      throw new UnsupportedOperationException("dropping needs the real connector");
    }

    @Override
    public void renameTable(Identifier from, Identifier to) {
      throw new UnsupportedOperationException("renaming needs the real connector");
    }
  }
}
