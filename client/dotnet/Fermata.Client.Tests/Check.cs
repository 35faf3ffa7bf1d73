namespace Fermata.Tests;

internal static class Check
{
    public static void Equal<T>(T expected, T actual)
    {
        if (!Equals(expected, actual))
        {
            throw new InvalidOperationException($"expected {expected}, but found {actual}");
        }
    }

    public static void Holds(string text, string part) => Equal(part, text.Contains(part) ? part : text);

    public static async Task<T> ThrowsAsync<T>(Task call) where T : Exception
    {
        try
        {
            await call;
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"expected a {typeof(T).Name}");
    }

    public static async Task EventuallyAsync(Func<Task<bool>> holds)
    {
        while (!await holds())
        {
            await Task.Delay(20);
        }
    }
}
