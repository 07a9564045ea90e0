CREATE SCHEMA IF NOT EXISTS "PUBLIC";

CREATE TABLE IF NOT EXISTS "PUBLIC"."visits" (
    "day" DATE,
    "page" VARCHAR,
    "hits" INT
)
CLUSTER BY (DATEADD(day, 1 - DAYOFWEEKISO("day"), "day"), "page", "hits");

-- Keeps 4 weeks before the current one (UTC), and drops what is older.
CREATE OR REPLACE PROCEDURE "PUBLIC"."PUBLIC_visits_partition_retain"(as_of TIMESTAMP_TZ DEFAULT NULL)
RETURNS INTEGER
LANGUAGE SQL
AS $$
DECLARE
    today DATE DEFAULT TO_DATE(CONVERT_TIMEZONE('UTC', COALESCE(as_of, CURRENT_TIMESTAMP())));
    boundary DATE DEFAULT DATEADD(day, -28, DATEADD(day, 1 - DAYOFWEEKISO(today), today));
BEGIN
    DELETE FROM "PUBLIC"."visits" WHERE "day" < :boundary;
    RETURN SQLROWCOUNT;
END;
$$;

-- To schedule the upkeep as a serverless task:
-- CREATE TASK IF NOT EXISTS "PUBLIC"."PUBLIC_visits_partition_upkeep"
--     SCHEDULE = 'USING CRON 15 4 * * * UTC'
--     AS CALL "PUBLIC"."PUBLIC_visits_partition_retain"();
-- ALTER TASK "PUBLIC"."PUBLIC_visits_partition_upkeep" RESUME;
