-- A boundary belongs to the partition that it starts. The first and last are meant to stay empty.
IF NOT EXISTS (SELECT 1 FROM sys.partition_functions WHERE name = N'pf_dbo_visits')
    CREATE PARTITION FUNCTION [pf_dbo_visits] (date) AS RANGE RIGHT FOR VALUES (
        '2026-02-09', '2026-02-16', '2026-02-23', '2026-03-02', '2026-03-09', '2026-03-16',
        '2026-03-23', '2026-03-30', '2026-04-06', '2026-04-13'
    );
GO

IF NOT EXISTS (SELECT 1 FROM sys.partition_schemes WHERE name = N'ps_dbo_visits')
    CREATE PARTITION SCHEME [ps_dbo_visits] AS PARTITION [pf_dbo_visits] ALL TO ([PRIMARY]);
GO

IF OBJECT_ID(N'[dbo].[visits]', N'U') IS NULL
    CREATE TABLE [dbo].[visits] (
        [day] date NULL,
        [page] nvarchar(400) NULL,
        [hits] int NULL
    )
    ON [ps_dbo_visits] ([day]) WITH (DATA_COMPRESSION = PAGE);
GO

IF NOT EXISTS (SELECT 1 FROM sys.indexes WHERE object_id = OBJECT_ID(N'[dbo].[visits]') AND name = N'visits_cluster')
    CREATE CLUSTERED INDEX [visits_cluster] ON [dbo].[visits] ([page], [hits] DESC, [day]) WITH (DATA_COMPRESSION = PAGE) ON [ps_dbo_visits] ([day]);
GO

-- Adds boundaries from the last one through the look-ahead.
CREATE OR ALTER PROCEDURE [dbo].[dbo_visits_partition_extend] @as_of datetimeoffset = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET LOCK_TIMEOUT 5000;
    IF NOT EXISTS (
        SELECT 1
        FROM sys.indexes AS i
        JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
        WHERE i.object_id = OBJECT_ID(N'[dbo].[visits]') AND i.index_id < 2 AND s.name = N'ps_dbo_visits'
    )
        THROW 50000, N'The table is not on the partition scheme that this procedure maintains.', 1;

    DECLARE @lock int;
    DECLARE @today date = CAST(COALESCE(@as_of, SYSDATETIMEOFFSET()) AT TIME ZONE N'UTC' AS date);
    DECLARE @horizon date = DATEADD(day, 35, DATEADD(day, -(DATEDIFF(day, CAST('0001-01-01' AS date), @today) % 7), @today));
    DECLARE @day date, @last date, @boundary date, @count int;

    BEGIN TRANSACTION;
    EXEC @lock = sp_getapplock @Resource = N'ps_dbo_visits', @LockMode = N'Exclusive';
    IF @lock < 0
        THROW 50000, N'Other upkeep of this table is still running.', 1;
    SET @count = (
        SELECT COUNT(*) FROM sys.partitions WHERE object_id = OBJECT_ID(N'[dbo].[visits]') AND index_id < 2
    );
    SET @last = (
        SELECT CAST(v.value AS date)
        FROM sys.indexes AS i
        JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
        JOIN sys.partition_range_values AS v ON v.function_id = s.function_id
        WHERE i.object_id = OBJECT_ID(N'[dbo].[visits]') AND i.index_id < 2 AND v.boundary_id = @count - 1
    );
    SET @day = CAST(@last AS date);
    SET @day = DATEADD(day, 7, DATEADD(day, -(DATEDIFF(day, CAST('0001-01-01' AS date), @day) % 7), @day));
    IF @day <= @horizon
    BEGIN
        WHILE @day <= @horizon
        BEGIN
            SET @boundary = @day;
            ALTER PARTITION SCHEME [ps_dbo_visits] NEXT USED [PRIMARY];
            ALTER PARTITION FUNCTION [pf_dbo_visits]() SPLIT RANGE (@boundary);
            SET @day = DATEADD(day, 7, @day);
        END;
    END;
    COMMIT TRANSACTION;
END;
GO

-- Keeps 4 weeks before the current one (UTC), and drops what is older.
CREATE OR ALTER PROCEDURE [dbo].[dbo_visits_partition_retain] @as_of datetimeoffset = NULL
AS
BEGIN
    SET NOCOUNT ON;
    SET XACT_ABORT ON;
    SET LOCK_TIMEOUT 5000;
    IF NOT EXISTS (
        SELECT 1
        FROM sys.indexes AS i
        JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
        WHERE i.object_id = OBJECT_ID(N'[dbo].[visits]') AND i.index_id < 2 AND s.name = N'ps_dbo_visits'
    )
        THROW 50000, N'The table is not on the partition scheme that this procedure maintains.', 1;

    DECLARE @lock int;
    DECLARE @today date = CAST(COALESCE(@as_of, SYSDATETIMEOFFSET()) AT TIME ZONE N'UTC' AS date);
    DECLARE @day date = DATEADD(day, -28, DATEADD(day, -(DATEDIFF(day, CAST('0001-01-01' AS date), @today) % 7), @today));
    DECLARE @boundary date = @day;
    DECLARE @low date, @high date;

    WHILE 1 = 1
    BEGIN
        BEGIN TRANSACTION;
        EXEC @lock = sp_getapplock @Resource = N'ps_dbo_visits', @LockMode = N'Exclusive';
        IF @lock < 0
            THROW 50000, N'Other upkeep of this table is still running.', 1;
        SET @low = (
            SELECT CAST(v.value AS date)
            FROM sys.indexes AS i
            JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
            JOIN sys.partition_range_values AS v ON v.function_id = s.function_id
            WHERE i.object_id = OBJECT_ID(N'[dbo].[visits]') AND i.index_id < 2 AND v.boundary_id = 1
        );
        SET @high = (
            SELECT CAST(v.value AS date)
            FROM sys.indexes AS i
            JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
            JOIN sys.partition_range_values AS v ON v.function_id = s.function_id
            WHERE i.object_id = OBJECT_ID(N'[dbo].[visits]') AND i.index_id < 2 AND v.boundary_id = 2
        );
        IF @high IS NULL OR @high > @boundary
            BREAK;
        -- Partition 2 is the oldest with two bounds. Once it is empty, the merge moves no row.
        TRUNCATE TABLE [dbo].[visits] WITH (PARTITIONS (2));
        ALTER PARTITION FUNCTION [pf_dbo_visits]() MERGE RANGE (@low);
        COMMIT TRANSACTION;
    END;

    -- Partition 1 catches late rows, and those with no time, which stay.
    DELETE FROM [dbo].[visits]
    WHERE [day] < @low AND [day] < @boundary;
    COMMIT TRANSACTION;
END;
GO

EXEC [dbo].[dbo_visits_partition_extend] @as_of = '2026-03-15 12:00:00.000 +00:00';
GO

-- To schedule the upkeep with SQL Server Agent (on Azure SQL Database, use an elastic job):
-- DECLARE @database sysname = DB_NAME();
-- EXEC msdb.dbo.sp_add_job @job_name = N'dbo_visits_partition_upkeep';
-- EXEC msdb.dbo.sp_add_jobstep @job_name = N'dbo_visits_partition_upkeep', @step_name = N'Upkeep',
--     @database_name = @database, @command = N'EXEC [dbo].[dbo_visits_partition_extend]; EXEC [dbo].[dbo_visits_partition_retain];';
-- EXEC msdb.dbo.sp_add_jobschedule @job_name = N'dbo_visits_partition_upkeep', @name = N'Daily',
--     @freq_type = 4, @freq_interval = 1, @active_start_time = 1500;
-- EXEC msdb.dbo.sp_add_jobserver @job_name = N'dbo_visits_partition_upkeep';
