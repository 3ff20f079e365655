using System.Diagnostics;
using System.Diagnostics.Tracing;

namespace Workloads;

/// <summary>Reports commands under the names that Npgsql and Microsoft.Data.SqlClient use.</summary>
static class Database
{
    static readonly DiagnosticListener SqlClient = new("SqlClientDiagnosticListener");

    [Command("query")]
    static void Query(string driver, string text)
    {
        if (driver == "npgsql")
        {
            NpgsqlSql.Log.CommandStart(text);
            NpgsqlSql.Log.CommandStop();
        }
        else
        {
            SqlClient.Write("Microsoft.Data.SqlClient.WriteCommandBefore", new { Command = new { CommandText = text } });
        }
    }

    [EventSource(Name = "Npgsql.Sql")]
    sealed class NpgsqlSql : EventSource
    {
        public static readonly NpgsqlSql Log = new();

        [Event(3)]
        public void CommandStart(string sql) => WriteEvent(3, sql);

        [Event(4)]
        public void CommandStop() => WriteEvent(4);
    }
}
