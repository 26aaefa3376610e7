def create_tables(database):
    database.execute("create table jobs (id)")  #! unguarded-table
    database.execute("DROP TABLE IF EXISTS runs")
    database.execute("CREATE TABLE runs (id)")
