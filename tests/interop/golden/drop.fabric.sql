IF OBJECT_ID(N'[dbo].[visits]', N'U') IS NULL
    CREATE TABLE [dbo].[visits] (
        [day] date NULL,
        [page] varchar(800) NULL,
        [hits] int NULL
    )
    WITH (CLUSTER BY ([day], [page], [hits]));
GO

-- Keeps 4 weeks before the current one (UTC), and drops what is older.
CREATE OR ALTER PROCEDURE [dbo].[dbo_visits_partition_retain] @as_of datetimeoffset = NULL
AS
BEGIN
    DECLARE @today date = CAST(COALESCE(@as_of, SYSDATETIMEOFFSET()) AT TIME ZONE N'UTC' AS date);
    DECLARE @day date = DATEADD(day, -28, DATEADD(day, -(DATEDIFF(day, CAST('0001-01-01' AS date), @today) % 7), @today));
    DECLARE @boundary date = @day;
    DELETE FROM [dbo].[visits] WHERE [day] < @boundary;
END;
GO

-- To schedule the upkeep, have a pipeline run this daily, and retry on a write conflict:
-- EXEC [dbo].[dbo_visits_partition_retain];
