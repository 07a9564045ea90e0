IF NOT EXISTS (SELECT 1 FROM sys.schemas WHERE name = N'core')
    EXEC (N'CREATE SCHEMA [core]');
GO

IF OBJECT_ID(N'[core].[sales]', N'U') IS NULL
    CREATE TABLE [core].[sales] (
        [sold_at] datetime2(6) NOT NULL,
        [store_id] bigint NULL,
        [order_id] varchar(800) NOT NULL,
        [amount] decimal(10, 2) NULL,
        [note] varchar(max) NULL
    )
    WITH (CLUSTER BY ([sold_at]));
GO

IF NOT EXISTS (SELECT 1 FROM sys.key_constraints WHERE parent_object_id = OBJECT_ID(N'[core].[sales]') AND type = 'PK')
    ALTER TABLE [core].[sales] ADD CONSTRAINT [sales_pkey] PRIMARY KEY NONCLUSTERED ([order_id], [sold_at]) NOT ENFORCED;
GO

IF OBJECT_ID(N'[core].[sales_archive]', N'U') IS NULL
    CREATE TABLE [core].[sales_archive] (
        [sold_at] datetime2(6) NOT NULL,
        [store_id] bigint NULL,
        [order_id] varchar(800) NOT NULL,
        [amount] decimal(10, 2) NULL,
        [note] varchar(max) NULL
    )
    WITH (CLUSTER BY ([sold_at]));
GO

-- Keeps 3 months before the current one (Europe/Berlin), and archives what is older.
CREATE OR ALTER PROCEDURE [core].[core_sales_partition_retain] @as_of datetimeoffset = NULL
AS
BEGIN
    DECLARE @today date = CAST(COALESCE(@as_of, SYSDATETIMEOFFSET()) AT TIME ZONE N'W. Europe Standard Time' AS date);
    DECLARE @day date = DATEADD(month, -3, DATEFROMPARTS(YEAR(@today), MONTH(@today), 1));
    DECLARE @boundary datetime2(6) = CAST(SWITCHOFFSET(CAST(@day AS datetime2(6)) AT TIME ZONE N'W. Europe Standard Time', '+00:00') AS datetime2(6));
    BEGIN TRY
        -- Both statements read one snapshot, so the rows deleted are the rows copied.
        BEGIN TRANSACTION;
        INSERT INTO [core].[sales_archive] SELECT * FROM [core].[sales] WHERE [sold_at] < @boundary;
        DELETE FROM [core].[sales] WHERE [sold_at] < @boundary;
        COMMIT TRANSACTION;
    END TRY
    BEGIN CATCH
        IF @@TRANCOUNT > 0
            ROLLBACK TRANSACTION;
        THROW;
    END CATCH;
END;
GO

-- To schedule the upkeep, have a pipeline run this daily, and retry on a write conflict:
-- EXEC [core].[core_sales_partition_retain];
