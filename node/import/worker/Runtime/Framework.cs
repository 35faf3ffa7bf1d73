// What old code logs with and reads its settings from, and today's .NET lacks. Logs go to standard error.

namespace System.Configuration
{
    public static class ConfigurationManager
    {
        public static EnvironmentSettings AppSettings { get; } = new();
    }

    /// <summary>Each key of the old configuration file is a variable of the worker's environment.</summary>
    public sealed class EnvironmentSettings
    {
        public string this[string key] => Get(key);

        public string Get(string key) =>
            Environment.GetEnvironmentVariable(key) ?? throw new KeyNotFoundException($"give the worker the environment variable {key}");
    }
}

namespace System.Diagnostics
{
    public enum EventLogEntryType
    {
        Error = 1,
        Warning = 2,
        Information = 4,
        SuccessAudit = 8,
        FailureAudit = 16,
    }

    public sealed class EventLog(string log = "") : IDisposable
    {
        public string Log { get; set; } = log;

        public string Source { get; set; } = "";

        public static bool SourceExists(string source) => true;

        public static void CreateEventSource(string source, string log)
        {
        }

        public static void WriteEntry(string source, string message, EventLogEntryType type = EventLogEntryType.Information, int id = 0, short category = 0) =>
            Console.Error.WriteLine($"{type} {source}: {message}".ReplaceLineEndings(" "));

        public void WriteEntry(string message, EventLogEntryType type = EventLogEntryType.Information, int id = 0, short category = 0) =>
            WriteEntry(Source, message, type);

        public void Close()
        {
        }

        public void Dispose() => Close();
    }
}

namespace log4net
{
    public static class LogManager
    {
        public static ILog GetLogger(object name) => new Logger($"{name}");

        private sealed record Logger(string Name) : ILog;
    }

    public interface ILog
    {
        string Name { get; }

        bool IsDebugEnabled => true;

        bool IsInfoEnabled => true;

        bool IsWarnEnabled => true;

        bool IsErrorEnabled => true;

        void Debug(object message, Exception? error = null) => Write("Debug", message, error);

        void Info(object message, Exception? error = null) => Write("Info", message, error);

        void Warn(object message, Exception? error = null) => Write("Warn", message, error);

        void Error(object message, Exception? error = null) => Write("Error", message, error);

        void Fatal(object message, Exception? error = null) => Write("Fatal", message, error);

        void DebugFormat(string format, params object[] values) => Debug(string.Format(format, values));

        void InfoFormat(string format, params object[] values) => Info(string.Format(format, values));

        void WarnFormat(string format, params object[] values) => Warn(string.Format(format, values));

        void ErrorFormat(string format, params object[] values) => Error(string.Format(format, values));

        void FatalFormat(string format, params object[] values) => Fatal(string.Format(format, values));

        private void Write(string level, object message, Exception? error) =>
            Console.Error.WriteLine($"{level} {Name}: {message} {error}".ReplaceLineEndings(" ").TrimEnd());
    }
}
